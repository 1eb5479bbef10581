#include "runtime/checkpoint/safetensors.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include <ATen/ATen.h>
#include <c10/util/safe_numerics.h>

#include "runtime/core/files.h"
#include "runtime/core/json.h"

namespace keel {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr std::size_t kLengthBytes = 8;
constexpr std::uint64_t kMaxHeader = 32 * kMebibyte;
constexpr std::size_t kMaxDimensions = 16;
constexpr const char* kMetadataKey = "__metadata__";

using TypeNames = Named<at::ScalarType>;

const TypeNames& type_names() {
  static const TypeNames names{{"F64", at::kDouble},    {"F32", at::kFloat}, {"F16", at::kHalf},
                               {"BF16", at::kBFloat16}, {"I64", at::kLong},  {"I32", at::kInt},
                               {"I16", at::kShort},     {"I8", at::kChar},   {"U8", at::kByte},
                               {"BOOL", at::kBool}};
  return names;
}

const std::string& name_of(at::ScalarType type) {
  const auto entry = std::ranges::find(type_names(), type, &TypeNames::Entry::second);
  if (entry == type_names().end()) {
    throw InternalError("tensors of type {} cannot be saved", c10::toString(type));
  }
  return entry->first;
}

// Converting any other number, such as 1e99, would be undefined.
Json whole_numbers(const Json& list) {
  if (std::ranges::all_of(list, &Json::is_number_unsigned)) return list;
  throw InputError("has a malformed description");
}

// `unclaimed` keeps entries that overlap from asking for more memory than the file holds.
at::Tensor read_tensor(const Json& entry, std::string_view data, std::size_t& unclaimed) {
  const auto type_name = entry.at("dtype").get<std::string>();
  const at::ScalarType* type = type_names().find(type_name);
  if (!type) throw InputError("has the unsupported type {}", type_name);
  const auto shape = whole_numbers(entry.at("shape")).get<std::vector<std::int64_t>>();
  const auto [begin, end] =
      whole_numbers(entry.at("data_offsets")).get<std::pair<std::uint64_t, std::uint64_t>>();

  std::uint64_t bytes = c10::elementSize(*type);
  std::uint64_t extent = 1;  // As if no size were 0: ATen computes strides from that.
  bool sane = shape.size() <= kMaxDimensions;
  for (const std::int64_t size : shape) {
    const auto length = static_cast<std::uint64_t>(size);
    sane = sane && size >= 0 && !c10::mul_overflows(extent, std::max(length, 1UL), &extent);
    bytes *= length;
  }
  if (!sane || extent > 1ULL << 48U || begin > end || end - begin != bytes) {
    throw InputError("has a shape that does not fit its size");
  }
  if (end > data.size() || bytes > unclaimed) throw InputError("lies past the end of the file");
  unclaimed -= bytes;

  at::Tensor tensor = at::empty(shape, *type);
  if (bytes > 0) std::memcpy(tensor.data_ptr(), data.data() + begin, bytes);
  return tensor;
}

}  // namespace

void write_safetensors(const TensorMap& tensors, const std::function<void(std::string_view)>& write,
                       const SafetensorsMetadata& metadata) {
  // Wider types first, so that every tensor is aligned for readers that map the file.
  std::vector<std::pair<std::string, at::Tensor>> ordered(tensors.begin(), tensors.end());
  std::ranges::stable_sort(ordered, std::greater{},
                           [](const auto& entry) { return entry.second.element_size(); });
  Json header = Json::object();
  if (!metadata.empty()) header[kMetadataKey] = metadata;
  std::size_t offset = 0;
  for (const auto& [name, tensor] : ordered) {
    header[name] = {{"dtype", name_of(tensor.scalar_type())},
                    {"shape", tensor.sizes().vec()},
                    {"data_offsets", {offset, offset + tensor.nbytes()}}};
    offset += tensor.nbytes();
  }
  std::string text = json_text(header);
  text.resize((text.size() + kLengthBytes - 1) / kLengthBytes * kLengthBytes, ' ');
  const auto length = std::bit_cast<std::array<char, kLengthBytes>>(std::uint64_t{text.size()});
  write({length.data(), length.size()});
  write(text);
  for (const auto& [name, tensor] : ordered) {
    const at::Tensor dense = tensor.detach().cpu().contiguous();
    write({static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()});
  }
}

TensorMap parse_safetensors(std::string_view bytes, std::string_view source,
                            SafetensorsMetadata* metadata) {
  std::uint64_t length = 0;
  if (bytes.size() > kLengthBytes) std::memcpy(&length, bytes.data(), kLengthBytes);
  if (length == 0 || length > kMaxHeader || bytes[kLengthBytes] != '{') {
    throw InputError("{}: not a safetensors file", source);
  }
  if (length > bytes.size() - kLengthBytes) throw InputError("{}: the file is cut short", source);
  const Json header = parse_json(bytes.substr(kLengthBytes, length), source);
  const std::string_view data = bytes.substr(kLengthBytes + length);

  TensorMap tensors;
  std::size_t unclaimed = data.size();
  for (const auto& [name, entry] : header.items()) {
    if (name == kMetadataKey) {
      if (metadata && entry.is_object() && std::ranges::all_of(entry, &Json::is_string)) {
        entry.get_to(*metadata);
      }
      continue;
    }
    try {
      tensors[name] = read_tensor(entry, data, unclaimed);
    } catch (const InputError& error) {
      throw InputError("{}: the tensor '{}' {}", source, name, error.what());
    } catch (const Json::exception&) {
      throw InputError("{}: the tensor '{}' has a malformed description", source, name);
    }
  }
  return tensors;
}

}  // namespace keel
