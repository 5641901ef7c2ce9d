#ifndef TFPROF_PROTO_OWN_PLANES_H_
#define TFPROF_PROTO_OWN_PLANES_H_

#include <cstddef>
#include <cstdint>

namespace tfprof::wire {

// A TensorFlow step's GraphDef travels as if it were one of XLA's programs.
inline constexpr std::uint64_t kGraphProgramId = std::uint64_t{1} << 62;
inline constexpr std::size_t kMaxGraphBytes = std::size_t{32} << 20;
// In an XSpace, the graph is the only stat of a plane of this name.
inline constexpr const char* kGraphPlane = "tfprof:graph";
// Each stat of this plane is a RankOutline.
inline constexpr const char* kOutlinePlane = "tfprof:outline";
// The warning that starts like this is the verdict for XProf's overview.
inline constexpr const char* kVerdictStart = "<b>tfprof's verdict";

}  // namespace tfprof::wire

#endif  // TFPROF_PROTO_OWN_PLANES_H_
