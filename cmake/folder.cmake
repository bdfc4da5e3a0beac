# npuc_folder(<folder> [SUBFOLDERS ...] [USES <folder>...] [LINKS <library>...])
#
# Makes the static library npuc_<folder> from the C files of the current folder and the named subfolders.
# Its headers are reached through a private include root that holds one link, so a file can include
# "<other>/x.h" only if its folder USES that one, and USES may name only earlier folders.
function(npuc_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SUBFOLDERS;USES;LINKS")
  set(target npuc_${folder})

  set(patterns *.c)
  foreach(subfolder IN LISTS arg_SUBFOLDERS)
    list(APPEND patterns ${subfolder}/*.c)
  endforeach()
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(${target} STATIC ${sources})

  set(root ${PROJECT_BINARY_DIR}/include-roots/${folder})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${root} ${PROJECT_SOURCE_DIR}/include)

  foreach(used IN LISTS arg_USES)
    if(NOT TARGET npuc_${used})
      message(FATAL_ERROR "${folder}/ may not use ${used}/, which does not come before it")
    endif()
    target_link_libraries(${target} PUBLIC npuc_${used})
  endforeach()
  target_link_libraries(${target} PRIVATE ${arg_LINKS})
  set_property(GLOBAL APPEND PROPERTY NPUC_LIBRARIES ${target})
endfunction()
