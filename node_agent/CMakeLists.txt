tfprof_folder(node_agent/supervisor USES base/network base/python launch/placement)
tfprof_folder(node_agent/ring USES trace/read/records)
tfprof_folder(node_agent/look_back USES base/os trace/model)
tfprof_folder(node_agent/nvml PLAIN USES base/os proto/layouts LIBRARIES ${CMAKE_DL_LIBS})
tfprof_folder(node_agent/sampler USES base/process trace/samples)
tfprof_folder(node_agent/ranks USES base/network launch/task node_agent/look_back
  node_agent/ring node_agent/sampler trace/read/counters trace/read/torch_json)
tfprof_folder(node_agent/uplink USES base/network launch/task proto)
tfprof_folder(node_agent/clock USES base/network launch/task proto)
tfprof_folder(node_agent/aggregators USES node_agent/uplink)
tfprof_folder(node_agent/worker USES node_agent/aggregators node_agent/clock
  node_agent/ranks node_agent/supervisor)

add_executable(tfprof-agent main.cc)
target_link_libraries(tfprof-agent PRIVATE tfprof_node_agent_worker)
install(TARGETS tfprof-agent)

add_executable(tfprof-rsh clock/rsh_main.cc)
target_link_libraries(tfprof-rsh PRIVATE tfprof_base_os)
set_target_properties(tfprof-rsh PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${TFPROF_HELPER_DIR})
install(TARGETS tfprof-rsh DESTINATION ${TFPROF_INSTALL_HELPERS})

add_executable(tfprof-nvml nvml/main.cc)
target_link_libraries(tfprof-nvml PRIVATE tfprof_node_agent_nvml)
set_target_properties(tfprof-nvml PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${TFPROF_HELPER_DIR})
install(TARGETS tfprof-nvml DESTINATION ${TFPROF_INSTALL_HELPERS})

# The only program that uses MPI. It loads the site's own at run time.
add_executable(tfprof-clock clock/clock_main.cc clock/mpi_library.cc)
target_link_libraries(tfprof-clock PRIVATE tfprof_base_os Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS tfprof-clock)
tfprof_carry_runtime(tfprof-clock tfprof-nvml tfprof-rsh)
