target_sources(snapshot_test PRIVATE reader.c)

# Other people's tools read what the ordinary, native library puts out.
if(CMAKE_CROSSCOMPILING OR NEAP_SANITIZE OR NEAP_COVERAGE)
  return()
endif()

add_executable(snapshot_sample sample.c)
target_link_libraries(snapshot_sample PRIVATE neap)
add_test(NAME snapshot_memlab
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/memlab $<TARGET_FILE:snapshot_sample>)
set_tests_properties(snapshot_memlab PROPERTIES LABELS readers SKIP_RETURN_CODE 77 TIMEOUT 600)

find_path(SDT_INCLUDE_DIR sys/sdt.h)
if(SDT_INCLUDE_DIR)
  add_test(NAME usdt_probes COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/probes $<TARGET_FILE:neap>)
  set_tests_properties(usdt_probes PROPERTIES LABELS readers)
endif()
