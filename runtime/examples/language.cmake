# The interpreter as a library. It takes only Neap's header: a program links the Neap that it wants.
include_guard(GLOBAL)

file(GLOB ebb_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/language/*.c)
add_library(ebb_language STATIC ${ebb_sources})
target_compile_definitions(ebb_language PRIVATE _GNU_SOURCE)
target_include_directories(ebb_language PUBLIC ${CMAKE_CURRENT_LIST_DIR}/include
                           $<TARGET_PROPERTY:neap::neap_static,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(ebb_language PUBLIC Threads::Threads m)
