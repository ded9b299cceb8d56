# neap-bench is tested as its users run it. The ratchet holds the library to the committed baseline.
if(NOT TARGET neap-bench OR CMAKE_CROSSCOMPILING OR NEAP_SANITIZE)
  return()
endif()

foreach(topic runs reports ratchet)
  add_test(NAME bench_${topic} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${topic}
                                       $<TARGET_FILE:neap-bench> $<TARGET_FILE_DIR:bench-neap>)
  set_tests_properties(bench_${topic} PROPERTIES LABELS bench TIMEOUT 300)
endforeach()

add_executable(sample_heaps sample_heaps.c)
target_link_libraries(sample_heaps PRIVATE neap_static)
add_test(NAME bench_retainers
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/retainers $<TARGET_FILE:neap-bench>
                 $<TARGET_FILE_DIR:bench-neap> $<TARGET_FILE:sample_heaps>)
set_tests_properties(bench_retainers PROPERTIES LABELS bench TIMEOUT 300)

add_executable(recorder_test recorder_test.c)
target_link_libraries(recorder_test PRIVATE bench_recorder PkgConfig::CMOCKA)
target_link_options(recorder_test PRIVATE LINKER:--wrap=clock_gettime)
add_test(NAME bench_recorder COMMAND recorder_test)
set_tests_properties(bench_recorder PROPERTIES LABELS bench TIMEOUT 300)

add_test(NAME ratchet COMMAND neap-bench ratchet WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(ratchet PROPERTIES LABELS bench TIMEOUT 300)
