#include "base/files/compression.h"

#include <zstd.h>

#include <memory>
#include <new>

namespace tfprof {

std::string Compress(absl::string_view bytes) {
  // Setting up a context takes longer than compressing a small batch.
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)>
      kContext(ZSTD_createCCtx(), &ZSTD_freeCCtx);
  if (kContext == nullptr) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(kContext.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(kContext.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size = ZSTD_compress2(
      kContext.get(), frame.data(), frame.size(), bytes.data(), bytes.size());
  // With that much room, only an allocation can fail.
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  frame.resize(size);
  frame.shrink_to_fit();
  return frame;
}

absl::StatusOr<std::string> Decompress(absl::string_view frame,
                                       std::size_t max_bytes) {
  // The codes for "unknown" and "error" are huge, so they fail this check too.
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > max_bytes)
    return absl::DataLossError(
        "a block of compressed data is damaged or too large");
  std::string bytes(size, '\0');
  const std::size_t result =
      ZSTD_decompress(bytes.data(), bytes.size(), frame.data(), frame.size());
  if (result != size) return absl::DataLossError(ZSTD_getErrorName(result));
  return bytes;
}

}  // namespace tfprof
