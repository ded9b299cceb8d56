add_test(NAME docs_coverage COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/coverage)
set_tests_properties(docs_coverage PROPERTIES LABELS docs)

# One test for each page that has C samples.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page IN LISTS pages)
  cmake_path(GET page STEM name)
  file(STRINGS ${page} samples REGEX "^ *```c *$")
  if(samples OR name STREQUAL "README")
    add_test(NAME docs_${name}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/samples ${page} $<TARGET_FILE:neap>
                     ${CMAKE_C_COMPILER} -std=gnu11 -O2 ${NEAP_WARNINGS}
                     -I${PROJECT_SOURCE_DIR}/runtime/include)
    set_tests_properties(docs_${name} PROPERTIES LABELS docs TIMEOUT 120)
  endif()
endforeach()
