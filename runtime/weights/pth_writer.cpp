#include <array>
#include <bit>

#include <caffe2/serialize/inline_container.h>

#include "runtime/weights/pickle_operations.h"
#include "runtime/weights/pth.h"
#include "runtime/weights/pth_view.h"

namespace keel {
namespace {

using enum PickleOperation;

// Pieces of a pickle of protocol 2, each of which leaves one value on the reader's stack.
using Pieces = std::vector<std::string>;

std::string code(PickleOperation operation) { return {static_cast<char>(operation)}; }

template <class T>
std::string bytes_of(T number) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(number);
  return {bytes.begin(), bytes.end()};
}

std::string integer(std::int64_t number) { return code(long1) + '\x08' + bytes_of(number); }

std::string text(std::string_view utf8) {
  return code(binunicode) + bytes_of(static_cast<std::uint32_t>(utf8.size())) + std::string(utf8);
}

std::string marked(const Pieces& pieces) {
  return fmt::format("{}{}", code(mark), fmt::join(pieces, ""));
}

std::string tuple_of(const Pieces& items) { return marked(items) + code(tuple); }

std::string tuple_of(const auto& values, const auto& piece_of) {
  Pieces items;
  items.reserve(values.size());
  for (const auto& value : values) items.push_back(piece_of(value));
  return tuple_of(items);
}

std::string dict_of(const Pieces& keys_and_values) {
  return code(empty_dict) + marked(keys_and_values) + code(setitems);
}

std::string named(std::string_view module, std::string_view name) {
  return fmt::format("{}{}\n{}\n", code(global), module, name);
}

std::string call(std::string_view module, std::string_view name, const Pieces& arguments) {
  return named(module, name) + tuple_of(arguments) + code(reduce);
}

std::string ordered_dict() { return call("collections", "OrderedDict", {}); }

std::string tensor_in(const std::string& key, const at::Tensor& dense) {
  const std::string storage =
      tuple_of({text("storage"), named("torch", PthStorage::class_of(dense.scalar_type())),
                text(key), text("cpu"), integer(dense.numel())}) +
      code(binpersid);
  return call("torch._utils", "_rebuild_tensor_v2",
              {storage, integer(0), tuple_of(dense.sizes(), integer),
               tuple_of(dense.strides(), integer), code(newfalse), ordered_dict()});
}

}  // namespace

std::string pth_bytes(const Weights& weights) {
  std::string file;
  caffe2::serialize::PyTorchStreamWriter archive([&](const void* data, std::size_t size) {
    file.append(static_cast<const char*>(data), size);
    return size;
  });
  Pieces state_dict;
  for (const auto& [name, tensor] : weights.tensors) {
    // A copy, since `contiguous` keeps the channels-last strides of a 1 x 1 convolution.
    const at::Tensor dense = tensor.detach().cpu().clone(at::MemoryFormat::Contiguous);
    const std::string key = std::to_string(state_dict.size() / 2);
    archive.writeRecord("data/" + key, dense.const_data_ptr(), dense.nbytes());
    state_dict.insert(state_dict.end(), {text(name), tensor_in(key, dense)});
  }
  Pieces meta;
  if (!weights.class_names.empty()) {
    meta = {text("dataset_meta"), dict_of({text("classes"), tuple_of(weights.class_names, text)})};
    if (weights.has_true_order) meta.insert(meta.end(), {text(kTrueOrderKey), integer(1)});
  }
  const std::string pickle = code(proto) + '\x02' +
                             dict_of({text("meta"), dict_of(meta), text("state_dict"),
                                      ordered_dict() + marked(state_dict) + code(setitems)}) +
                             code(stop);
  archive.writeRecord("data.pkl", pickle.data(), pickle.size());
  archive.writeEndOfFile();
  return file;
}

}  // namespace keel
