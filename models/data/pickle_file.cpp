#include "models/data/pickle_file.h"

#include <array>
#include <cmath>
#include <cstring>
#include <fstream>
#include <memory>
#include <numeric>

#include <zlib.h>

#include <ATen/ATen.h>

#include "runtime/core/text.h"
#include "runtime/core/unicode.h"

namespace keel {
namespace {

constexpr std::uintmax_t kMaxPickle = 16 * kGibibyte;
// Annotations compress by a factor of ten or twenty, and a decompression bomb by a thousand.
constexpr std::uintmax_t kMaxInflation = 200;

std::string first_bytes(const fs::path& path) {
  std::string start(2, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), 2);
  return start;
}

std::string inflate_file(const fs::path& path) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw InputError("{}: cannot read", path.string());
  const std::uintmax_t limit =
      std::min(kMaxPickle, 64 * kMebibyte + kMaxInflation * fs::file_size(path));
  std::string bytes;
  std::array<char, 1U << 16U> block{};
  while (const std::size_t size = gzfread(block.data(), 1, block.size(), file.get())) {
    if (bytes.size() + size > limit) {
      throw InputError("{}: unpacks to more than the limit of {}", path.string(),
                       format_bytes(limit));
    }
    bytes.append(block.data(), size);
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status != Z_OK) throw InputError("{}: the file is cut short or damaged", path.string());
  return bytes;
}

// Protocol 2 has no bytes, and spells them as a text of Latin-1.
std::string data_in(const PickleValue& value) {
  if (value.kind != PickleValue::Kind::object) return std::string(value.text);
  const std::u32string codes = decode_utf8((*value.arguments)[0].text);
  return {codes.begin(), codes.end()};
}

c10::ScalarType type_in(const PickleValue& dtype) {
  static const Named<c10::ScalarType> types{
      {"f2", at::kHalf}, {"f4", at::kFloat}, {"f8", at::kDouble}, {"i2", at::kShort},
      {"i4", at::kInt},  {"i8", at::kLong},  {"u1", at::kByte}};
  const std::string_view name = (*dtype.arguments)[0].text;
  if (!types.contains(name) || (*dtype.state)[1].text == ">") {
    throw InputError("is an array of '{:.20}', not of little-endian numbers", name);
  }
  return types.at(name);
}

at::Tensor tensor_of(const std::string& data, at::IntArrayRef shape, c10::ScalarType dtype) {
  auto bytes = static_cast<double>(c10::elementSize(dtype));
  for (const std::int64_t side : shape) bytes *= static_cast<double>(side);
  if (bytes != static_cast<double>(data.size())) throw InputError("is a damaged array");
  at::Tensor array = at::empty(shape, dtype);
  if (!data.empty()) std::memcpy(array.data_ptr(), data.data(), data.size());
  return array;
}

// What a pickle says of a NumPy array.
struct ArrayParts {
  explicit ArrayParts(const PickleValue& value) {
    const bool is_new = value.text == "_frombuffer";  // Protocol 5's form.
    if (!value.module.starts_with("numpy") || (!is_new && value.text != "_reconstruct")) {
      throw InputError("is not a NumPy array");
    }
    const PickleValue& parts = is_new ? *value.arguments : *value.state;
    dtype = &parts[is_new ? 1 : 2];
    data = &parts[is_new ? 0 : 4];
    by_columns = is_new ? parts[3].text == "F" : parts[3].integer != 0;
    for (const PickleValue* side : parts[is_new ? 2 : 1].items) {
      if (side->integer < 0 || side->integer > INT32_MAX || shape.size() == 8) {
        throw InputError("is a damaged array");
      }
      shape.insert(by_columns ? shape.begin() : shape.end(), side->integer);
    }
  }

  const PickleValue* dtype;
  const PickleValue* data;
  bool by_columns;
  /// In the order of storage, which `by_columns` reverses.
  std::vector<std::int64_t> shape;
};

void check_texts(std::size_t count, std::size_t max_count, std::size_t length,
                 std::size_t max_length) {
  if (count > max_count) throw InputError("is past the limit of {} texts", max_count);
  if (length > max_length) throw InputError("has a text of more than {} characters", max_length);
}

std::vector<std::string> listed_texts(const PickleValue& list, std::size_t max_count,
                                      std::size_t max_length) {
  std::vector<std::string> texts;
  for (const PickleValue* item : list.items) {
    check_texts(list.items.size(), max_count, 0, max_length);
    texts.push_back(text_in(*item, max_length));
  }
  return texts;
}

// NumPy's texts are in UTF-32, and are padded with zeros to one length.
std::vector<std::string> padded_texts(const PickleValue& dtype, const std::string& data,
                                      std::size_t count, std::size_t max_count,
                                      std::size_t max_length) {
  const std::string_view type = (*dtype.arguments)[0].text;
  if (!type.starts_with('U') || (*dtype.state)[1].text == ">")
    throw InputError("is an array of '{:.20}', not of little-endian texts", type);

  const std::size_t length = data.size() / sizeof(char32_t) / count;
  if (type != fmt::format("U{}", length) || data.size() != count * length * sizeof(char32_t))
    throw InputError("is a damaged array");
  check_texts(count, max_count, length, max_length);
  std::vector<std::string> texts;
  std::u32string codes(length, 0);
  for (std::size_t i = 0; i < count; ++i) {
    std::memcpy(codes.data(), &data[i * length * sizeof(char32_t)], length * sizeof(char32_t));
    texts.push_back(encode_utf8(std::u32string_view(codes).substr(0, codes.find(U'\0'))));
  }
  return texts;
}

bool is_numpy_scalar(const PickleValue& value) {
  return value.module.starts_with("numpy") && value.text == "scalar";
}

}  // namespace

PickleFile::PickleFile(const fs::path& path)
    : bytes_(first_bytes(path) == "\x1f\x8b" ? inflate_file(path) : read_file(path, kMaxPickle)) {
  std::string_view rest = bytes_;
  blame(path.string(), [&] { pickle_.emplace(rest); });
}

bool PickleFile::seems_one(const fs::path& path) {
  const std::string start = first_bytes(path);
  return start == "\x1f\x8b" || start.starts_with('\x80');
}

at::Tensor array_in(const PickleValue& value) {
  if (is_numpy_scalar(value)) {
    return tensor_of(data_in((*value.arguments)[1]), {}, type_in((*value.arguments)[0]));
  }
  const ArrayParts parts(value);
  const at::Tensor array = tensor_of(data_in(*parts.data), parts.shape, type_in(*parts.dtype));
  std::vector<std::int64_t> axes(parts.shape.size());
  std::iota(axes.rbegin(), axes.rend(), 0);
  return parts.by_columns ? array.permute(axes) : array;
}

std::string text_in(const PickleValue& value, std::size_t max_length) {
  if (is_numpy_scalar(value))
    return padded_texts((*value.arguments)[0], data_in((*value.arguments)[1]), 1, 1, max_length)
        .front();
  if (value.kind != PickleValue::Kind::text) throw InputError("holds something other than a text");
  check_texts(1, 1, decode_utf8(value.text).size(), max_length);
  return std::string(value.text);
}

std::vector<std::string> texts_in(const PickleValue& value, std::size_t max_count,
                                  std::size_t max_length) {
  if (value.kind == PickleValue::Kind::list) return listed_texts(value, max_count, max_length);
  const ArrayParts parts(value);
  if (parts.shape.size() != 1) throw InputError("is not a row of texts");
  if (parts.shape[0] == 0) return {};  // NumPy takes an empty list for one of numbers.
  if ((*parts.dtype->arguments)[0].text.starts_with('O'))
    return listed_texts(*parts.data, max_count, max_length);
  return padded_texts(*parts.dtype, data_in(*parts.data), static_cast<std::size_t>(parts.shape[0]),
                      max_count, max_length);
}

}  // namespace keel
