# Each *_test.c here is a cmocka suite. A line such as /* wraps: madvise mmap */ in one sends the
# library's calls of those functions to the suite's __wrap_madvise and __wrap_mmap.

add_library(neap_test_support INTERFACE)
target_include_directories(neap_test_support INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(neap_test_support INTERFACE neap_static PkgConfig::CMOCKA m)
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
if(support_sources)
  add_library(neap_test_helpers STATIC ${support_sources})
  target_include_directories(neap_test_helpers PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(neap_test_helpers PUBLIC neap_static PkgConfig::CMOCKA m)
  target_link_libraries(neap_test_support INTERFACE neap_test_helpers)
endif()

add_custom_target(suites)
file(GLOB suites CONFIGURE_DEPENDS *_test.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${suites})
foreach(source IN LISTS suites)
  cmake_path(GET source STEM suite)
  add_executable(${suite} ${source})
  target_link_libraries(${suite} PRIVATE neap_test_support)
  add_dependencies(suites ${suite})

  file(STRINGS ${source} wraps REGEX "^/\\* wraps: .* \\*/$")
  string(REPLACE "wraps:" "" wraps "${wraps}")
  string(REGEX MATCHALL "[A-Za-z0-9_]+" wraps "${wraps}")
  list(TRANSFORM wraps PREPEND "LINKER:--wrap=")
  target_link_options(${suite} PRIVATE ${wraps})

  add_test(NAME ${suite} COMMAND ${suite})
  set_tests_properties(${suite} PROPERTIES LABELS suite TIMEOUT 300)
endforeach()

add_test(NAME no_circles COMMAND ${PROJECT_SOURCE_DIR}/.ci/cycles $<TARGET_OBJECTS:neap_objects>
         COMMAND_EXPAND_LISTS)
add_test(NAME no_circles_in_libgc COMMAND ${PROJECT_SOURCE_DIR}/.ci/cycles $<TARGET_OBJECTS:neap_gc>
         COMMAND_EXPAND_LISTS)

add_subdirectory(snapshot)

# These build and run programs of their own, natively and against the ordinary library.
if(NOT (CMAKE_CROSSCOMPILING OR NEAP_SANITIZE OR NEAP_COVERAGE))
  add_subdirectory(boehm)
  add_subdirectory(compatibility)
  add_subdirectory(docs)
  add_subdirectory(packaging)
  add_subdirectory(optimiser)
endif()
