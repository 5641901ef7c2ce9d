#include "base/arithmetic/product.h"

#include <algorithm>
#include <charconv>

namespace tfprof {

std::uint64_t AlignmentOf(NumberType type) {
  switch (type) {
    case NumberType::kFloat32:
      return 4;
    case NumberType::kFloat16:
    case NumberType::kBFloat16:
      return 8;
    case NumberType::kFloat8:
    case NumberType::kInt8:
      return 16;
    default:
      return 1;
  }
}

void Product::CountPasses(double passes) {
  flops = 2 * passes;
  for (const std::uint64_t size : {batch, m, k, n, window})
    flops *= static_cast<double>(size);
}

void Product::CheckRow(std::int64_t length) {
  if (length > 1 && length % AlignmentOf(type) != 0) unaligned_size = length;
}

bool Sizes::Append(std::int64_t size) {
  // Sums of a few sizes must not overflow.
  constexpr std::int64_t kLargest = std::int64_t{1} << 48;
  if (rank_ == kMaxRank || size < 0 || size > kLargest) return false;
  sizes_[rank_++] = size;
  return true;
}

std::int64_t Sizes::operator[](std::ptrdiff_t axis) const {
  const std::size_t index = axis < 0 ? rank_ + axis : axis;
  return index < rank_ ? sizes_[index] : 1;
}

std::uint64_t Sizes::Elements(std::size_t first, std::size_t but_last) const {
  std::uint64_t elements = 1;
  for (std::size_t axis = first; axis + but_last < rank_; ++axis)
    elements *= sizes_[axis];
  return elements;
}

Sizes SizesIn(std::string_view text) {
  Sizes sizes;
  while (true) {
    const std::size_t start = text.find_first_of("-0123456789");
    if (start == std::string_view::npos) return sizes;
    std::int64_t size = 0;
    const auto [end, error] =
        std::from_chars(text.data() + start, text.data() + text.size(), size);
    if (error != std::errc() || !sizes.Append(size)) return sizes;
    text.remove_prefix(end - text.data());
  }
}

std::uint64_t FilterPlaces(std::int64_t padded_input, std::int64_t filter,
                           std::int64_t stride, std::int64_t dilation) {
  std::int64_t reach = 0;
  if (stride < 1 || __builtin_mul_overflow(filter - 1, dilation, &reach) ||
      reach < 0 || reach >= padded_input)
    return 0;
  return (padded_input - reach - 1) / stride + 1;
}

namespace product_note {

[[gnu::flatten]] std::string_view TextOf(const Product& product,
                                         std::int64_t duration_ns,
                                         Buffer& buffer) {
  char* end = buffer.data();
  const auto append = [&](auto... texts) {
    ((end = std::ranges::copy(std::string_view(texts), end).out), ...);
  };
  const auto add = [&](std::string_view key, std::uint64_t number) {
    append(",", key, "=");
    end = std::to_chars(end, buffer.data() + buffer.size(), number).ptr;
  };
  append(kName, "#", kForm, "=", NameOf(product.form), ",", kType, "=",
         NameOf(product.type));
  // Unrolled, the keys are copied as constants.
#pragma GCC unroll 8
  for (const auto& [key, size] : kSizes) add(key, product.*size);
  add(kFlops, static_cast<std::uint64_t>(std::clamp(product.flops, 0.0, 1e18)));
  add(kDuration, std::max<std::int64_t>(duration_ns, 0));
  append("#");
  return {buffer.data(), end};
}

}  // namespace product_note
}  // namespace tfprof
