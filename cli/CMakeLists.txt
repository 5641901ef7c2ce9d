add_executable(tfprof main.cc pack.cc)
target_link_libraries(tfprof
  PRIVATE tfprof_base CLI11::CLI11 LibArchive::LibArchive)
install(TARGETS tfprof)
