// The functions of MPI that are followed, and the meaning of their arguments.

#ifndef TFPROF_COLLECTOR_SOURCES_EXCHANGES_MPI_FUNCTIONS_H_
#define TFPROF_COLLECTOR_SOURCES_EXCHANGES_MPI_FUNCTIONS_H_

#include <array>
#include <cstddef>
#include <cstdint>

namespace tfprof::collector::exchanges {

struct MpiFunction {
  enum Role : std::uint8_t {
    kCollective,
    kSend,
    kReceive,
    kSendAndReceive,
    // It waits for a message, which the next call receives.
    kProbe,
    // It only looks whether a message has come.
    kPeek,
    kComplete,
    kFree,
  };

  const char* name;
  Role role;
  // One letter for each parameter:
  //   n a count of the whole   s a count of one member's share
  //   v an array of counts     t their type
  //   p the peer   g the tag   c the communicator   o the reduction
  //   r one request            N the number of requests   R those requests
  //   S one status             A an array of statuses
  //   I the indices of the requests that those statuses are of
  // Sendrecv has a second message, in which q is the peer and h the tag.
  const char* parameters;
  // Horovod moves data with these. It also calls the others, to negotiate.
  bool is_horovods = false;
};

// A gather's or a scatter's types are valid on some members only, and to ask
// for the size of an invalid one would end the job.
inline constexpr auto kMpiFunctions = std::to_array<MpiFunction>({
    {"MPI_Allreduce", MpiFunction::kCollective, "..ntoc", true},
    {"MPI_Iallreduce", MpiFunction::kCollective, "..ntocr"},
    {"MPI_Reduce", MpiFunction::kCollective, "..nto.c"},
    {"MPI_Ireduce", MpiFunction::kCollective, "..nto.cr"},
    {"MPI_Bcast", MpiFunction::kCollective, ".nt.c"},
    {"MPI_Ibcast", MpiFunction::kCollective, ".nt.cr"},
    {"MPI_Barrier", MpiFunction::kCollective, "c"},
    {"MPI_Ibarrier", MpiFunction::kCollective, "cr"},
    {"MPI_Allgather", MpiFunction::kCollective, "....stc"},
    {"MPI_Iallgather", MpiFunction::kCollective, "....stcr"},
    {"MPI_Allgatherv", MpiFunction::kCollective, "....v.tc", true},
    {"MPI_Iallgatherv", MpiFunction::kCollective, "....v.tcr"},
    {"MPI_Alltoall", MpiFunction::kCollective, "....stc"},
    {"MPI_Ialltoall", MpiFunction::kCollective, "....stcr"},
    {"MPI_Alltoallv", MpiFunction::kCollective, ".....v.tc", true},
    {"MPI_Ialltoallv", MpiFunction::kCollective, ".....v.tcr"},
    {"MPI_Reduce_scatter", MpiFunction::kCollective, "..vtoc", true},
    {"MPI_Ireduce_scatter", MpiFunction::kCollective, "..vtocr"},
    {"MPI_Reduce_scatter_block", MpiFunction::kCollective, "..stoc"},
    {"MPI_Ireduce_scatter_block", MpiFunction::kCollective, "..stocr"},
    {"MPI_Gather", MpiFunction::kCollective, ".......c"},
    {"MPI_Gatherv", MpiFunction::kCollective, "........c"},
    {"MPI_Scatter", MpiFunction::kCollective, ".......c"},
    {"MPI_Scatterv", MpiFunction::kCollective, "........c"},
    {"MPI_Send", MpiFunction::kSend, ".ntpgc"},
    {"MPI_Ssend", MpiFunction::kSend, ".ntpgc"},
    {"MPI_Bsend", MpiFunction::kSend, ".ntpgc"},
    {"MPI_Isend", MpiFunction::kSend, ".ntpgcr"},
    {"MPI_Issend", MpiFunction::kSend, ".ntpgcr"},
    {"MPI_Ibsend", MpiFunction::kSend, ".ntpgcr"},
    {"MPI_Recv", MpiFunction::kReceive, ".ntpgcS"},
    {"MPI_Irecv", MpiFunction::kReceive, ".ntpgcr"},
    {"MPI_Mprobe", MpiFunction::kReceive, "pgc.S"},
    {"MPI_Sendrecv", MpiFunction::kSendAndReceive, ".ntpg...qhcS"},
    {"MPI_Sendrecv_replace", MpiFunction::kSendAndReceive, ".ntpgqhcS"},
    {"MPI_Probe", MpiFunction::kProbe, "...."},
    {"MPI_Iprobe", MpiFunction::kPeek, "....."},
    {"MPI_Wait", MpiFunction::kComplete, "RS"},
    {"MPI_Test", MpiFunction::kComplete, "R.S"},
    {"MPI_Waitany", MpiFunction::kComplete, "NR.S"},
    {"MPI_Testany", MpiFunction::kComplete, "NR..S"},
    {"MPI_Waitall", MpiFunction::kComplete, "NRA"},
    {"MPI_Testall", MpiFunction::kComplete, "NR.A"},
    {"MPI_Waitsome", MpiFunction::kComplete, "NR.IA"},
    {"MPI_Testsome", MpiFunction::kComplete, "NR.IA"},
    {"MPI_Comm_free", MpiFunction::kFree, "c", true},
    {"MPI_Comm_disconnect", MpiFunction::kFree, "c"},
});

}  // namespace tfprof::collector::exchanges

#endif  // TFPROF_COLLECTOR_SOURCES_EXCHANGES_MPI_FUNCTIONS_H_
