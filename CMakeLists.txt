cmake_minimum_required(VERSION 3.25)
project(npuc VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(NPUC_BUILD_TESTS "Build the unit tests (needs cmocka)" ON)

include(GNUInstallDirs)
include(cmake/settings.cmake)
include(cmake/folder.cmake)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Data moves one way, and a folder may use only those before it in this list.
set(NPUC_FOLDERS
  base ethos-u runtime formats ir frontend targets partition backend-npu backend-cpu cache pipeline)
foreach(folder IN LISTS NPUC_FOLDERS ITEMS apps/cli)
  add_subdirectory(${folder})
endforeach()
add_custom_target(product DEPENDS npuc npuc_shared npuc_runtime_shared)
add_subdirectory(apps/onnxruntime-ep)
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

if(NPUC_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
