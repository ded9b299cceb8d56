add_library(neap_probes OBJECT EXCLUDE_FROM_ALL support/expect.c support/probes.c)
target_include_directories(neap_probes PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(neap_probes PUBLIC neap_probed Threads::Threads)

foreach(program stress)
  file(GLOB sources CONFIGURE_DEPENDS ${program}/*.c)
  add_executable(neap-${program} EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(neap-${program} PRIVATE neap_probes)
endforeach()
