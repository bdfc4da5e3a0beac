# What lets other projects find an install, wherever it is moved: a CMake package and pkg-config files.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/npuc)
set(generated ${PROJECT_BINARY_DIR}/package)

function(npuc_install_library target export_name description)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${export_name})
  install(TARGETS ${target} EXPORT npuc LIBRARY INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

  get_target_property(name ${target} OUTPUT_NAME)
  file(RELATIVE_PATH up_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
  file(RELATIVE_PATH libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
  file(RELATIVE_PATH includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  string(REGEX REPLACE "/$" "" up_to_prefix ${up_to_prefix})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/library.pc.in ${generated}/${name}.pc @ONLY)
  install(FILES ${generated}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

npuc_install_library(npuc_shared npuc "Compiles ONNX models for NPUs, and runs them")
npuc_install_library(npuc_runtime_shared runtime "Runs the models that npuc compiled")
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/npuc TYPE INCLUDE)

set_target_properties(npuc PROPERTIES EXPORT_NAME cli)
install(TARGETS npuc EXPORT npuc)

install(EXPORT npuc NAMESPACE npuc:: FILE npuc-targets.cmake DESTINATION ${package_folder})
file(RELATIVE_PATH package_to_command ${CMAKE_INSTALL_FULL_LIBDIR}/cmake/npuc ${CMAKE_INSTALL_FULL_BINDIR}/npuc)
configure_file(${CMAKE_CURRENT_LIST_DIR}/npuc-config.cmake.in ${generated}/npuc-config.cmake @ONLY)
# Before 1.0, a new minor version may break the interface. A 32-bit firmware project may still use the command.
write_basic_package_version_file(${generated}/npuc-config-version.cmake COMPATIBILITY SameMinorVersion
                                 ARCH_INDEPENDENT)
install(FILES ${generated}/npuc-config.cmake ${generated}/npuc-config-version.cmake
              ${CMAKE_CURRENT_LIST_DIR}/npuc-add-model.cmake
        DESTINATION ${package_folder})

install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
