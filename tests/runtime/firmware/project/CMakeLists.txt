# Firmware for QEMU's mps3-an547 that holds the three bundles in the folder BUNDLES.
cmake_minimum_required(VERSION 3.16)
project(firmware C CXX)
set(root ${CMAKE_CURRENT_SOURCE_DIR}/../../../..)

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 11)
add_compile_options(-Wall -Wextra -Wshadow -Wundef -Werror -ffreestanding)

foreach(name mixed stream sparse)
  include(${BUNDLES}/${name}.cmake)
  target_compile_options(${name} PRIVATE -Wpedantic -Wconversion -Wcast-qual -Wcast-align -Wmissing-prototypes)
endforeach()

add_library(ethosu_core_driver STATIC driver.c ../cortex_m.c)
target_include_directories(ethosu_core_driver PUBLIC . PRIVATE ${root})

add_executable(firmware application.cpp)
target_compile_options(firmware PRIVATE -fno-exceptions -fno-rtti)
target_link_libraries(firmware PRIVATE mixed stream sparse ethosu_core_driver)
target_link_options(firmware PRIVATE -nostdlib -T${CMAKE_CURRENT_SOURCE_DIR}/board.ld
                    LINKER:--gc-sections,--fatal-warnings,-z,noexecstack,--undefined=start,--entry=start)
