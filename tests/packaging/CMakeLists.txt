# Each test is a function in the script `check`. The installed cases use the tree that `install`
# made, and the packaged cases the Debian packages that `deb` made from this build.

set(standalone install deb fetch_content fetch_content_lto header)
set(installed pkg_config find_package exports dlopen urcu_host large_pages example embedder_asan
              embedder_tsan embedder_lsan safe_stack two_plugins readme_example)
set(packaged deb_contents deb_depends deb_lintian deb_programs deb_upgrade)
set(environment VERSION=${PROJECT_VERSION} CC=${CMAKE_C_COMPILER} BUILD=${PROJECT_BINARY_DIR}
                BUILD_LIBDIR=${CMAKE_INSTALL_LIBDIR})
foreach(case IN LISTS standalone installed packaged)
  add_test(NAME packaging_${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${case})
  set_tests_properties(packaging_${case} PROPERTIES LABELS packaging TIMEOUT 300
                                                    ENVIRONMENT "${environment}")
  if(case IN_LIST installed)
    set_tests_properties(packaging_${case} PROPERTIES FIXTURES_REQUIRED installed)
  elseif(case IN_LIST packaged)
    set_tests_properties(packaging_${case} PROPERTIES FIXTURES_REQUIRED packaged)
  endif()
endforeach()
set_tests_properties(packaging_install PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(packaging_deb PROPERTIES FIXTURES_SETUP packaged)

# The script builds these its own way. Here they meet the strict warnings and clang-tidy.
add_library(packaging_programs OBJECT outside/program.c plugin_host.c urcu_host.c large_pages.c
                                      plugin.c two_plugins.c owners.c)
target_link_libraries(packaging_programs PRIVATE neap)
