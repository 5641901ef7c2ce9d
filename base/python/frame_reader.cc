#include "base/python/frame_reader.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>
#include <utility>

#include "base/python/line_table.h"

namespace tfprof::python {
namespace {

constexpr std::size_t kMaxThreads = 4096;
constexpr int kMaxFrames = 4096;
constexpr std::size_t kMaxKnownBytes = std::size_t{2} << 20;
// For so many rounds, a function of a source file is not checked again.
constexpr std::uint64_t kTrustedRounds = 200;
constexpr std::uint64_t kMaxCharacters = 4096;
constexpr std::uint64_t kMaxTableBytes = std::uint64_t{4} << 20;
constexpr std::int64_t kMaxCodeBytes = std::int64_t{1} << 28;
constexpr std::uint32_t kMaxLine = 1U << 24;
// CPython puts a frame of its own below some calls of __init__.
constexpr std::string_view kFileOfShims = "__init__";

// Has room for all the fields that are read of any object.
using Copy = std::array<char, 144>;

template <typename Value = Address>
Value Field(const Copy& copy, std::size_t offset) {
  Value value;
  std::memcpy(&value, &copy[offset], sizeof value);
  return value;
}

struct Frame {
  Address caller = 0;
  Address code = 0;  // 0 in a frame that only marks a call from C.
  std::int64_t offset = 0;
  // A frame that has returned or yielded has lost its callers, and a chain that
  // ends in one is only a part of a stack.
  bool can_be_outermost = false;
};

std::optional<Frame> ReadFrame(Memory& memory, const Layout& layout,
                               Address address) {
  const std::uint32_t version = layout.minor_version;
  const auto& at = layout.frame;
  Copy copy;
  const auto bytes = std::span(copy).first(at.status + 2);
  // Since 3.11, the frames of a thread lie one after the other.
  if (!(version >= 11 ? memory.ReadNearby(address, bytes)
                      : memory.Read(address, bytes)))
    return std::nullopt;
  // Since 3.14, the lowest bits of a reference say whether it is counted.
  Frame frame{Field(copy, at.caller), Field(copy, at.code) & ~Address{3}};
  const auto status = Field<std::uint8_t>(copy, at.status);
  if (version <= 10) {
    frame.offset = Field<std::int32_t>(copy, at.instruction);
    if (version == 10) frame.offset *= 2;
    frame.can_be_outermost = status == (version == 10 ? 0 : 1);
  } else {
    frame.offset = static_cast<std::int64_t>(
        Field(copy, at.instruction) - frame.code - layout.code.instructions);
    constexpr std::uint8_t kOwnedByC = 3;
    frame.can_be_outermost = version == 11
                                 ? status == 1 && copy[at.status + 1] == 0
                                 : status == kOwnedByC;
    if (version > 11 && status >= kOwnedByC)
      return Frame{frame.caller, 0, 0, true};
  }
  if (frame.code == 0 || frame.offset < -2 || frame.offset > kMaxCodeBytes)
    return std::nullopt;
  return frame;
}

void AppendUtf8(std::uint32_t point, std::string& text) {
  const auto put = [&](std::uint32_t byte) { text += static_cast<char>(byte); };
  // Python keeps each byte of a path that is not UTF-8 as such a surrogate.
  if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff))
    return put(point & 0xff);
  const std::uint32_t more = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  put((0xff80U >> more) | (point >> (6 * more)));
  for (std::uint32_t i = more; i-- > 0;) put(0x80 | ((point >> (6 * i)) & 63));
}

}  // namespace

FrameReader::FrameReader(const PythonRuntime& runtime, Memory& memory,
                         bool is_sampling)
    : runtime_(runtime),
      layout_(LayoutOf(runtime.minor_version)),
      memory_(memory),
      is_sampling_(is_sampling) {}

bool FrameReader::ReadThreads(std::vector<Address>& threads) {
  ++round_;
  threads.clear();
  Address interpreter = 0;
  Address thread = 0;
  if (!memory_.Get(runtime_.base + runtime_.main_interpreter, interpreter) ||
      !memory_.Get(interpreter + runtime_.first_thread, thread))
    return false;
  while (thread != 0 && threads.size() < kMaxThreads) {
    threads.push_back(thread);
    if (!memory_.Get(thread + kNextThread, thread)) return false;
  }
  return thread == 0;
}

void FrameReader::Distrust() { round_ += kTrustedRounds; }

std::optional<pid_t> FrameReader::ReadThreadId(Address thread) {
  Address pthread = 0;
  pid_t id = 0;
  if (memory_.Get(thread + runtime_.pthread, pthread) &&
      memory_.Get(pthread + runtime_.thread_id, id) && id > 0)
    return id;
  return std::nullopt;
}

std::optional<Gil> FrameReader::ReadGil() {
  Copy copy;
  if (!memory_.Read(runtime_.base + runtime_.gil, copy)) return std::nullopt;
  const auto state = Field<GilState>(copy, 0);
  Gil gil{.holder = state.locked == 1 ? state.last_holder : 0,
          .switch_interval_us = state.switch_interval_us};
  // The C library keeps three flags below its count of a condition's waiters.
  if (runtime_.gil_waiters != 0 && runtime_.gil_waiters + 4ULL <= copy.size())
    gil.waiters = Field<std::uint32_t>(copy, runtime_.gil_waiters) >> 3;
  return gil;
}

std::optional<Address> FrameReader::ReadInnermostFrame(Address thread) {
  if (layout_ == nullptr) return std::nullopt;
  memory_.Forget();
  Address address = 0;
  if (!memory_.Get(thread + layout_->thread.frame, address))
    return std::nullopt;
  if (const int offset = layout_->thread.frame_in_record;
      offset >= 0 &&
      !memory_.Get(address + static_cast<Address>(offset), address))
    return std::nullopt;
  return address;
}

const Line* FrameReader::FindOwnLine(Address thread) {
  Address address = ReadInnermostFrame(thread).value_or(0);
  for (int count = 0; address != 0 && count < kMaxFrames; ++count) {
    const std::optional<Frame> frame = ReadFrame(memory_, *layout_, address);
    if (!frame) return nullptr;
    address = frame->caller;
    if (frame->code == 0) continue;
    Code* const code = FindCode(frame->code);
    if (code == nullptr) return nullptr;
    if (code->is_own && code->file != kFileOfShims)
      return FindLine(*code, frame->offset);
  }
  return nullptr;
}

bool FrameReader::Walk(Address thread,
                       const std::function<bool(const Line&)>& visit) {
  const std::optional<Address> innermost = ReadInnermostFrame(thread);
  if (!innermost) return false;
  Address address = *innermost;
  // All frames are copied before any is looked up, as the thread runs on.
  std::vector<Frame> frames;
  const auto visit_frames = [&]() -> std::optional<bool> {
    for (const Frame& frame : frames) {
      if (frame.code == 0) continue;
      Code* const code = FindCode(frame.code);
      const Line* line =
          code != nullptr ? FindLine(*code, frame.offset) : nullptr;
      if (line == nullptr) return false;
      if (line->file != kFileOfShims && !visit(*line)) return true;
    }
    frames.clear();
    return std::nullopt;
  };
  for (int count = 0; address != 0; ++count) {
    const std::optional<Frame> frame = ReadFrame(memory_, *layout_, address);
    if (!frame || count == kMaxFrames ||
        (frame->caller == 0 && !frame->can_be_outermost))
      return false;
    frames.push_back(*frame);
    address = frame->caller;
    if (is_sampling_) continue;
    if (const std::optional<bool> result = visit_frames()) return *result;
  }
  return visit_frames().value_or(true);
}

FrameReader::Code* FrameReader::KnownCode(Address address) {
  auto& recent =
      recent_codes_[(address >> 4 ^ address >> 10) % recent_codes_.size()];
  if (recent.first != address) {
    const auto found = codes_.find(address);
    if (found == codes_.end()) return nullptr;
    recent = {address, &found->second};
  }
  return recent.second;
}

FrameReader::Code* FrameReader::FindCode(Address address) {
  if (known_bytes_ > kMaxKnownBytes) {
    codes_.clear();
    recent_codes_ = {};
    known_bytes_ = 0;
  }
  Code* code = KnownCode(address);
  if (code != nullptr && code->trusted_until_round >= round_) return code;
  const auto& at = layout_->code;
  Copy copy;
  if (!memory_.Read(address, std::span(copy).first(at.line_table + 8)) ||
      Field(copy, kObjectType) != runtime_.base + runtime_.code_type)
    return nullptr;
  const Identity identity{Field(copy, at.file), Field(copy, at.name),
                          Field(copy, at.line_table),
                          Field<std::uint32_t>(copy, at.first_line)};
  if (code == nullptr || code->identity != identity) {
    std::optional<std::string> file = ReadString(identity.file);
    std::optional<std::string> function = ReadString(identity.name);
    std::optional<std::string> table = ReadBytes(identity.line_table);
    if (!file || !function || !table) return nullptr;
    known_bytes_ += sizeof(Code) + file->size() + table->size();
    code = &codes_
                .insert_or_assign(address,
                                  Code{identity, *std::move(file),
                                       *std::move(function), *std::move(table)})
                .first->second;
  }
  if (!is_sampling_) return code;
  // The body of a module and generated code are soon freed.
  const bool lasts =
      code->file.ends_with(".py") && code->function != "<module>";
  code->trusted_until_round = round_ + (lasts ? kTrustedRounds : 0);
  return code;
}

const Line* FrameReader::FindLine(Code& code, std::int64_t offset) {
  const auto [entry, is_new] = code.lines.try_emplace(offset);
  Line& line = entry->second;
  if (is_new) {
    line = {code.file, code.function,
            LineAt(layout_->minor_version, code.line_table,
                   code.identity.first_line, offset),
            code.is_own};
    line.hash = std::hash<std::string>()(line.file + '\0' + line.function +
                                         '\0' + std::to_string(line.number));
    known_bytes_ += sizeof line + line.file.size() + line.function.size();
  }
  return line.number <= kMaxLine ? &line : nullptr;
}

std::optional<std::string> FrameReader::ReadString(Address string) {
  Copy copy;
  if (!memory_.Read(string, std::span(copy).first(kStringState + 1)))
    return std::nullopt;
  const auto length = Field<std::uint64_t>(copy, kObjectLength);
  const auto state = Field<std::uint8_t>(copy, kStringState);
  const std::size_t width = (state >> 2U) & 7U;
  const bool is_compact = (state & 0x20) != 0;
  const bool is_ascii = (state & 0x40) != 0;
  Address characters =
      string + (is_compact && is_ascii ? layout_->characters.ascii
                                       : layout_->characters.other);
  if (length > kMaxCharacters || (width != 1 && width != 2 && width != 4) ||
      (!is_compact && !memory_.Get(characters, characters)))
    return std::nullopt;
  std::string raw(length * width, '\0');
  if (!memory_.Read(characters, raw)) return std::nullopt;
  std::string text;
  for (std::size_t i = 0; i < raw.size(); i += width) {
    std::uint32_t point = 0;
    std::memcpy(&point, &raw[i], width);
    if (point > (is_ascii ? 0x7fU : 0x10ffffU)) return std::nullopt;
    AppendUtf8(point, text);
  }
  return text;
}

std::optional<std::string> FrameReader::ReadBytes(Address bytes) {
  std::uint64_t length = 0;
  if (!memory_.Get(bytes + kObjectLength, length) || length > kMaxTableBytes)
    return std::nullopt;
  std::string content(length, '\0');
  if (!memory_.Read(bytes + kBytesContent, content)) return std::nullopt;
  return content;
}

}  // namespace tfprof::python
