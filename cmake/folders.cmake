# Each folder of sources is one library. A folder may use only folders that were
# declared before it, so no dependency runs upward or in a circle.
# tests/tree/test_layers.py holds the includes to these declarations.

# Parsing other people's headers is half of the build's time.
add_library(tfprof_precompiled OBJECT ${CMAKE_CURRENT_BINARY_DIR}/generated/empty.cc)
file(CONFIGURE OUTPUT generated/empty.cc CONTENT "")
target_link_libraries(tfprof_precompiled PUBLIC
  absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::node_hash_map absl::status
  absl::statusor absl::str_format absl::strings protobuf::libprotobuf Threads::Threads)
target_precompile_headers(tfprof_precompiled PRIVATE
  <algorithm> <chrono> <deque> <filesystem> <functional> <future> <map> <random> <set>
  <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h>
  <absl/status/statusor.h> <absl/strings/str_cat.h> <absl/strings/str_format.h>
  <absl/strings/str_join.h> <absl/strings/str_split.h>
  <google/protobuf/generated_message_reflection.h> <google/protobuf/map_entry.h>
  <google/protobuf/map_field.h> <google/protobuf/message.h>)

# Gives a library abseil and protobuf. Their precompiled headers do not suit a
# program's flags.
function(tfprof_use_common_libraries target)
  target_link_libraries(${target} PUBLIC tfprof_precompiled)
  target_precompile_headers(${target} REUSE_FROM tfprof_precompiled)
endfunction()

# tfprof_folder(<folder> [PLAIN] [USES <folder>...] [LIBRARIES <target>...])
#
# Folders are named from the root, and trace/model becomes tfprof_trace_model.
# Files that end in main.cc are left to their programs. A PLAIN folder gets
# neither abseil nor protobuf, so that it can go into the training process.
function(tfprof_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg PLAIN "" "USES;LIBRARIES")
  string(MAKE_C_IDENTIFIER tfprof_${folder} target)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "main\\.cc$")
  set(scope PUBLIC)
  if(NOT sources)
    add_library(${target} INTERFACE)
    set(scope INTERFACE)
  else()
    add_library(${target} STATIC ${sources})
    # A folder's files share most of their headers and templates, so one unit
    # takes a third of the time that they would take apart.
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    if(NOT arg_PLAIN)
      tfprof_use_common_libraries(${target})
    endif()
  endif()
  foreach(used IN LISTS arg_USES)
    string(MAKE_C_IDENTIFIER tfprof_${used} used_target)
    if(NOT TARGET ${used_target})
      message(FATAL_ERROR "${folder} uses ${used}, which is not declared before it.")
    endif()
    target_link_libraries(${target} ${scope} ${used_target})
  endforeach()
  target_link_libraries(${target} ${scope} ${arg_LIBRARIES})
  set_property(GLOBAL APPEND PROPERTY TFPROF_FOLDERS ${target})
endfunction()

# For tests and benchmarks, which may use any folder.
function(tfprof_use_all_folders target)
  get_property(folders GLOBAL PROPERTY TFPROF_FOLDERS)
  target_link_libraries(${target} PUBLIC ${folders})
  tfprof_use_common_libraries(${target})
endfunction()
