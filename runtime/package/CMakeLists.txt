# What gets installed. Every path in it is relative, so that an installed tree can be moved.
# Each component becomes one of the packages in debian/.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/neap)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME neap_development)

install(TARGETS neap neap_static EXPORT neap-targets
        LIBRARY COMPONENT neap_runtime NAMELINK_COMPONENT neap_development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/runtime/include/neap TYPE INCLUDE
        FILES_MATCHING PATTERN *.h)

write_basic_package_version_file(neap-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT neap-targets NAMESPACE neap:: DESTINATION ${package_dir})
install(FILES neap-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/neap-config-version.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
# Without the folders that the linker searches anyway, which would tie the file to one architecture.
list(TRANSFORM CMAKE_C_IMPLICIT_LINK_DIRECTORIES PREPEND -L OUTPUT_VARIABLE implied_flags)
set(urcu_flags ${NEAP_URCU_LDFLAGS})
list(REMOVE_ITEM urcu_flags ${implied_flags})
list(JOIN urcu_flags " " urcu_flags)
configure_file(neap.pc.in neap.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/neap.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
