# Each test is a function in the script `check`. All but the first few use the tree that `install` made.

set(standalone install fetch_content header)
set(installed pkg_config find_package deb exports dlopen urcu_host large_pages example
              embedder_asan embedder_tsan)
foreach(case IN LISTS standalone installed)
  add_test(NAME packaging_${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${case})
  set_tests_properties(packaging_${case} PROPERTIES LABELS packaging TIMEOUT 300
    ENVIRONMENT "VERSION=${PROJECT_VERSION};CC=${CMAKE_C_COMPILER}")
  if(case IN_LIST installed)
    set_tests_properties(packaging_${case} PROPERTIES FIXTURES_REQUIRED installed)
  endif()
endforeach()
set_tests_properties(packaging_install PROPERTIES FIXTURES_SETUP installed)

# The script builds these its own way. Here they meet the strict warnings and clang-tidy.
add_library(packaging_programs OBJECT outside/program.c plugin_host.c urcu_host.c large_pages.c)
target_link_libraries(packaging_programs PRIVATE neap)
