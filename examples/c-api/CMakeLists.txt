# A project of its own, which uses an installed npuc: cmake -B build -DCMAKE_PREFIX_PATH=<prefix>
cmake_minimum_required(VERSION 3.16)
project(classify C)

find_package(npuc 0.1 REQUIRED)
add_executable(classify classify.c)
target_link_libraries(classify PRIVATE npuc::npuc)
