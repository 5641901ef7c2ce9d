set(share ${TFPROF_INSTALL_ROOT}/share)
foreach(command tfprof tfprof-agent tfprof-aggregator)
  install(FILES completion.bash DESTINATION ${share}/bash-completion/completions
          RENAME ${command})
endforeach()
install(FILES completion.zsh DESTINATION ${share}/zsh/site-functions RENAME _tfprof)
install(FILES modulefile DESTINATION ${share}/modulefiles/tfprof RENAME ${PROJECT_VERSION})
install(DIRECTORY ../configs ../examples ../slurm DESTINATION ${share}/tfprof
        PATTERN test-cluster.sh EXCLUDE PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ../docs DESTINATION ${share}/tfprof)

# The manual copies these from beside the programs, which must work in a checkout too.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/tfprof)
file(REAL_PATH ${PROJECT_BINARY_DIR}/share/tfprof built_share)
foreach(folder configs docs examples slurm)
  file(REAL_PATH ${PROJECT_SOURCE_DIR}/${folder} source)
  file(RELATIVE_PATH source ${built_share} ${source})
  file(CREATE_LINK ${source} ${built_share}/${folder} SYMBOLIC)
endforeach()
