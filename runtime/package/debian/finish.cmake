# cpack runs this on the staged files, before it packs them.

file(GLOB changelogs ${CPACK_TEMPORARY_DIRECTORY}/*/usr/share/doc/*/changelog)
foreach(changelog IN LISTS changelogs)
  execute_process(COMMAND gzip --best --no-name ${changelog} COMMAND_ERROR_IS_FATAL ANY)
endforeach()

# Modes must not depend on the umask of whoever builds.
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
