# libgc.so.1 and neap-run. The build tree has them as far apart as an installed one does.

set(private_dir ${CMAKE_INSTALL_LIBDIR}/neap)
file(RELATIVE_PATH bin_to_private ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/neap)
set(tree ${PROJECT_BINARY_DIR}/bin)
cmake_path(SET built_private NORMALIZE ${tree}/${bin_to_private})

file(GLOB sources CONFIGURE_DEPENDS *.c)
# A pause reads the thread-local variables of sync.c, which by the usual model can call malloc.
neap_library(neap_gc SHARED ${sources} ../os/sync.c
             "$<FILTER:$<TARGET_OBJECTS:neap_objects>,EXCLUDE,/os/sync[.]c>")
target_compile_options(neap_gc PRIVATE -ftls-model=initial-exec)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/libgc.map)
set_target_properties(neap_gc PROPERTIES OUTPUT_NAME gc SOVERSION 1 LINK_DEPENDS ${exports}
                                         LIBRARY_OUTPUT_DIRECTORY ${built_private})
# now: binding a symbol on first use could come in a pause, when a halted thread has the loader.
target_link_options(neap_gc PRIVATE LINKER:-z,nodelete,-z,now LINKER:--version-script=${exports})
target_link_libraries(neap_gc PRIVATE ${CMAKE_DL_LIBS})

add_executable(neap-run run/main.c)
target_compile_definitions(neap-run PRIVATE LIBRARY_FROM_HERE="${bin_to_private}/libgc.so.1")
set_target_properties(neap-run PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${tree})
add_dependencies(neap-run neap_gc)

install(TARGETS neap_gc LIBRARY DESTINATION ${private_dir} COMPONENT neap_tools)
install(TARGETS neap-run RUNTIME COMPONENT neap_tools)
configure_file(neap-gc.pc.in neap-gc.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/neap-gc.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT neap_tools)
