# The page's style and scripts go into its template, and that into the programs.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.html page/page.css)
file(READ page/page.html page)
file(READ page/page.css style)
# A page at file:// may load no module, so each becomes a function that returns
# its exports. A module imports only from those before it in this list.
set(script "\"use strict\";\nconst modules = {};\n")
foreach(module data dom chart rank_rows table time_view gaps heading verdict grid heat_map
               breakdown timeline memory flame_graph whole_job table_sections main)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/script/${module}.js)
  file(READ page/script/${module}.js text)
  string(REGEX MATCHALL "\nexport [a-z]+ [A-Za-z0-9_]+" exports "${text}")
  string(REGEX REPLACE ";?\nexport [a-z]+ ([A-Za-z0-9_]+)" "\\1, " exports "${exports}")
  string(REPLACE "\nexport " "\n" text "${text}")
  string(REGEX REPLACE "\nimport ({[^}]*})[ \n]+from \"./([a-z_]+).js\"" "\nconst \\1 = modules.\\2"
         text "${text}")
  string(APPEND script "modules.${module} = (() => {\n${text}return { ${exports}};\n})();\n")
endforeach()
string(REPLACE "{{style}}" "${style}" page "${page}")
string(REPLACE "{{script}}" "${script}" page "${page}")
configure_file(page/page_template.h.in
               ${PROJECT_BINARY_DIR}/generated/report/page/page_template.h @ONLY)

tfprof_folder(report/text USES analysis/wording LIBRARIES tfprof_boost)
tfprof_folder(report/page USES analysis/summary report/text LIBRARIES nlohmann_json::nlohmann_json)
tfprof_folder(report/tensorboard USES analysis/summary report/text trace/write/xspace
  LIBRARIES tfprof_boost)
tfprof_folder(report/export USES analysis/summary LIBRARIES nlohmann_json::nlohmann_json)
