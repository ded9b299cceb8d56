# Builds as part of Neap, or by itself against an installed Neap.
cmake_minimum_required(VERSION 3.21)
if(NOT TARGET neap::neap_static)
  project(ebb C)
  find_package(neap 1.0 REQUIRED)
  enable_testing()
endif()

include(language.cmake)
add_executable(ebb main.c)
target_link_libraries(ebb PRIVATE ebb_language neap::neap_static)

function(example_test name options)
  add_test(NAME example_${name} COMMAND ${ARGN})
  set_tests_properties(example_${name} PROPERTIES LABELS example TIMEOUT 300
                                                  ENVIRONMENT NEAP_OPTIONS=${options})
endfunction()

file(GLOB programs CONFIGURE_DEPENDS programs/tests/*.scm)
foreach(program IN LISTS programs)
  cmake_path(GET program STEM name)
  example_test(${name}_default "" ebb ${program} 200)
  example_test(${name}_verify verify=on,continuous=on ebb ${program} 20)
  example_test(${name}_collect_every collect-every=1,verify=on ebb ${program})
endforeach()

file(GLOB programs CONFIGURE_DEPENDS programs/benchmarks/*.scm)
foreach(program IN LISTS programs)
  cmake_path(GET program STEM name)
  example_test(${name}_verify verify=on ebb ${program} 0.1)
endforeach()

if(NOT CMAKE_CROSSCOMPILING)
  example_test(command_line "" ${CMAKE_CURRENT_SOURCE_DIR}/programs/command-line $<TARGET_FILE:ebb>)
endif()
