# Holds the library, its header and neap-bench to each release with a folder here: see README.md.

file(GLOB releases CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */SHA256SUMS)
list(TRANSFORM releases REPLACE "/SHA256SUMS$" "")
add_custom_target(compatibility_programs)

function(compatibility_program release header source)
  cmake_path(GET source STEM name)
  set(target compatibility_${release}_${header}_${name})
  add_executable(${target} ${source})
  add_dependencies(compatibility_programs ${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
                                             RUNTIME_OUTPUT_DIRECTORY ${release}/${header})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE Threads::Threads)
  # A symbol is then bound at its first call, which is how `programs` learns what was called.
  target_link_options(${target} PRIVATE LINKER:-z,lazy)
  if(header STREQUAL "current")
    target_link_libraries(${target} PRIVATE neap)
  else()
    # The file, not the target, whose headers and compiler flags an old binary never had.
    target_link_libraries(${target} PRIVATE $<TARGET_LINKER_FILE:neap>)
    add_dependencies(${target} neap)
    set_target_properties(${target} PROPERTIES BUILD_RPATH $<TARGET_FILE_DIR:neap>)
    target_include_directories(${target} SYSTEM PRIVATE ${release}/include)
  endif()
endfunction()

function(compatibility_test release name script)
  add_test(NAME compatibility_${release}_${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set_tests_properties(compatibility_${release}_${name} PROPERTIES LABELS compatibility TIMEOUT 300
                       ENVIRONMENT RELEASE=${CMAKE_CURRENT_SOURCE_DIR}/${release})
endfunction()

foreach(release IN LISTS releases)
  set(built ${CMAKE_CURRENT_BINARY_DIR}/${release})
  file(GLOB sources CONFIGURE_DEPENDS ${release}/programs/*.c)
  foreach(header frozen current)
    foreach(source IN LISTS sources)
      compatibility_program(${release} ${header} ${source})
    endforeach()
    compatibility_test(${release} ${header}_header programs ${built}/${header})
  endforeach()
  compatibility_test(${release} interface interface $<TARGET_FILE:neap>
                     ${PROJECT_SOURCE_DIR}/runtime/include)
  if(TARGET neap-bench)
    compatibility_test(${release} bench bench $<TARGET_FILE:neap-bench>
                       $<TARGET_FILE_DIR:bench-neap> ${built}/frozen/observers)
  endif()
endforeach()
