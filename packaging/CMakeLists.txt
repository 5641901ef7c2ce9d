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
