# neap-bench is tested as its users run it. The ratchet holds the library to the committed baseline.
if(NOT TARGET neap-bench OR CMAKE_CROSSCOMPILING OR NEAP_SANITIZE)
  return()
endif()

foreach(topic runs reports ratchet)
  add_test(NAME bench_${topic} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${topic}
                                       $<TARGET_FILE:neap-bench> $<TARGET_FILE_DIR:bench-neap>)
  set_tests_properties(bench_${topic} PROPERTIES LABELS bench TIMEOUT 300)
endforeach()

add_test(NAME ratchet COMMAND neap-bench ratchet WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(ratchet PROPERTIES LABELS bench TIMEOUT 300)
