// Appends protobuf fields to a string. libprotobuf would need a whole XSpace in
// memory, at about 16 times its size.

#ifndef TFPROF_TRACE_WRITE_XSPACE_PROTO_BYTES_H_
#define TFPROF_TRACE_WRITE_XSPACE_PROTO_BYTES_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

#include "absl/strings/string_view.h"
#include "google/protobuf/io/coded_stream.h"

namespace tfprof::trace {

// A tag and a varint. All fields that we write are numbered below 16.
inline constexpr std::size_t kMaxFieldBytes = 11;

inline char* PutVarint(std::uint64_t value, char* out) {
  using google::protobuf::io::CodedOutputStream;
  return reinterpret_cast<char*>(CodedOutputStream::WriteVarint64ToArray(
      value, reinterpret_cast<std::uint8_t*>(out)));
}

inline char* PutVarintField(int field, std::uint64_t value, char* out) {
  *out++ = static_cast<char>(field << 3);
  return PutVarint(value, out);
}

inline char* PutFixed64Field(int field, std::uint64_t bits, char* out) {
  *out++ = static_cast<char>(field << 3 | 1);
  std::memcpy(out, &bits, sizeof bits);
  return out + sizeof bits;
}

// Starts a string or a message of `length` bytes.
inline char* PutLengthField(int field, std::uint64_t length, char* out) {
  *out++ = static_cast<char>(field << 3 | 2);
  return PutVarint(length, out);
}

inline std::size_t LengthFieldBytes(std::uint64_t length) {
  return 1 + google::protobuf::io::CodedOutputStream::VarintSize64(length) +
         length;
}

inline void AppendLengthField(int field, std::uint64_t length,
                              std::string& out) {
  const std::size_t size = out.size();
  out.resize(size + kMaxFieldBytes);
  out.resize(PutLengthField(field, length, &out[size]) - out.data());
}

// A length that always takes the same room, so that it can be changed later.
// Parsers accept no more than five bytes.
inline constexpr std::size_t kWideLengthBytes = 5;

inline std::string WideLength(std::uint64_t length) {
  std::string bytes;
  for (std::size_t i = 1; i <= kWideLengthBytes; ++i, length >>= 7) {
    bytes +=
        static_cast<char>((length & 0x7F) | (i < kWideLengthBytes ? 0x80 : 0));
  }
  return bytes;
}

inline void AppendBytesField(int field, absl::string_view bytes,
                             std::string& out) {
  AppendLengthField(field, bytes.size(), out);
  out.append(bytes.data(), bytes.size());
}

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_WRITE_XSPACE_PROTO_BYTES_H_
