// Reads the threads and stacks of a CPython without its help: it needs no GIL,
// and stops no thread. So it trusts nothing that it reads. Every length and
// chain is bounded, and a stack that does not hold together is refused.

#ifndef TFPROF_BASE_PYTHON_FRAME_READER_H_
#define TFPROF_BASE_PYTHON_FRAME_READER_H_

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/python/layout.h"
#include "base/python/memory.h"
#include "base/python/own_code.h"
#include "proto/layouts/python_runtime.h"

namespace tfprof::python {

struct Line {
  std::string file;
  std::string function;
  std::uint32_t number = 0;
  bool is_own = false;     // As IsOwnCode says.
  std::uint64_t hash = 0;  // Of the file, the function and the number.
};

struct Gil {
  Address holder = 0;  // The state of the thread that holds it, if any does.
  std::optional<std::uint32_t> waiters;
  std::uint64_t switch_interval_us = 0;
};

class FrameReader {
 public:
  // With `is_sampling`, stacks are read many times a second. Code that was
  // seen a moment ago is then taken to be still alive.
  FrameReader(const PythonRuntime& runtime, Memory& memory, bool is_sampling);

  // Gives the address of each thread's state. It also begins a new round.
  bool ReadThreads(std::vector<Address>& threads);
  // For when much time has passed since the last round.
  void Distrust();
  // As the process itself numbers its threads.
  std::optional<pid_t> ReadThreadId(Address thread);
  std::optional<Gil> ReadGil();

  // Calls `visit` from the innermost frame outward, until that returns false.
  // The last Line stays valid until the next walk. On failure, the frames that
  // have been visited are not to be believed.
  bool Walk(Address thread, const std::function<bool(const Line&)>& visit);
  // The innermost line of the user's own code, or null, on a thread that stands
  // still. It stays valid as a walk's last Line does.
  const Line* FindOwnLine(Address thread);

 private:
  // Those fields of a code object that tell it from an earlier one at its
  // address.
  struct Identity {
    Address file, name, line_table;
    std::uint32_t first_line;

    bool operator==(const Identity&) const = default;
  };
  struct Code {
    Identity identity;
    std::string file, function, line_table;
    bool is_own = IsOwnCode(file);
    std::uint64_t trusted_until_round = 0;
    std::unordered_map<std::int64_t, Line> lines;  // By offset.
  };

  std::optional<Address> ReadInnermostFrame(Address thread);
  Code* KnownCode(Address address);
  // The result stays valid until the next call.
  Code* FindCode(Address address);
  const Line* FindLine(Code& code, std::int64_t offset);
  std::optional<std::string> ReadString(Address string);
  std::optional<std::string> ReadBytes(Address bytes);

  const PythonRuntime runtime_;
  const Layout* const layout_;
  Memory& memory_;
  const bool is_sampling_;
  std::uint64_t round_ = 1;
  std::unordered_map<Address, Code> codes_;
  // Some of those, by a hash of their address that takes no division.
  std::array<std::pair<Address, Code*>, 64> recent_codes_{};
  std::size_t known_bytes_ = 0;
};

}  // namespace tfprof::python

#endif  // TFPROF_BASE_PYTHON_FRAME_READER_H_
