# The page's style and scripts go into its template, and that into the programs.
file(GLOB scripts CONFIGURE_DEPENDS report/*.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
             report/page.html report/page.css ${scripts})
file(READ report/page.html page)
file(READ report/page.css style)
set(script "")
foreach(file IN LISTS scripts)
  file(READ ${file} text)
  string(APPEND script "${text}")
endforeach()
string(REPLACE "{{style}}" "${style}" page "${page}")
string(REPLACE "{{script}}" "${script}" page "${page}")
configure_file(report/page_template.h.in
               ${PROJECT_BINARY_DIR}/generated/analysis/report/page_template.h @ONLY)

add_library(tfprof_analysis STATIC
  arrivals.cc
  diff.cc
  event_file.cc
  export/csv.cc
  export/perfetto.cc
  export/perfetto_writer.cc
  findings/bottlenecks.cc
  findings/findings.cc
  findings/growth.cc
  findings/pauses.cc
  findings/stragglers.cc
  graph_events.cc
  profile.cc
  report/page.cc
  run.cc
  scan/event_kinds.cc
  scan/host_events.cc
  scan/host_scan.cc
  scan/layer_names.cc
  scan/phase_sweep.cc
  scan/rank_steps.cc
  scan/time_counter.cc
  step_times.cc
  summarise.cc
  summary_json.cc
  text_report.cc
  text_table.cc
  time_table.cc
  wording.cc
  xspace/event_cursor.cc
  xspace/field_cursor.cc
  xspace/space_file.cc
  xspace/tracks.cc)
target_link_libraries(tfprof_analysis
  PUBLIC tfprof_base tfprof_proto absl::node_hash_map
  PRIVATE nlohmann_json::nlohmann_json)
tfprof_use_precompiled_headers(tfprof_analysis)
