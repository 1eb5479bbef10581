#include "runtime/weights/pth.h"

#include <algorithm>
#include <array>
#include <set>

#include <ATen/ops/empty.h>

#include "runtime/weights/ctc_blank.h"
#include "runtime/weights/pth_container.h"

namespace keel {
namespace {

using Kind = PickleValue::Kind;

constexpr std::size_t kMaxNames = 100'000;
constexpr int kMaxDepth = 8;

// The keys under which training scripts keep the model, beside the optimiser and the rest.
constexpr auto kModelKeys = std::to_array<std::string_view>(
    {"state_dict", "model", "model_state_dict", "model_state", "net", "module"});

bool is_module(const PickleValue& value) { return (*value.state)["_modules"].kind == Kind::dict; }

const PickleValue& state_dict_in(const PickleValue& root) {
  const PickleValue* value = &root;
  for (int depth = 0; depth < kMaxDepth; ++depth) {
    if (is_module(*value)) {
      throw InputError(
          "this is a whole pickled model ({:.200}.{:.200}), which only its Python code can load\n"
          "Save its weights there: torch.save(model.state_dict(), 'weights.pth')",
          value->module, value->text);
    }
    const auto* key = std::ranges::find_if(kModelKeys, [&](std::string_view name) {
      return !(*value)[name].entries.empty() || is_module((*value)[name]);
    });
    if (key == kModelKeys.end()) break;
    value = &(*value)[*key];
  }
  return *value;
}

std::vector<std::string> class_names_in(const PickleValue& root) {
  const PickleValue& meta = root["meta"];
  // MMEngine keeps the class names in `dataset_meta`, and MMCV before it kept them in `CLASSES`.
  const PickleValue& current = meta["dataset_meta"]["classes"];
  const PickleValue& listed = current.items.empty() ? meta["CLASSES"] : current;
  if (listed.items.size() > kMaxNames) return {};
  std::vector<std::string> names;
  for (const PickleValue* name : listed.items) {
    if (name->kind != Kind::text || name->text.size() > kMaxPthName) return {};
    names.emplace_back(name->text);
  }
  return names;
}

// Gathers the tensors of a dict, and those of the dicts in it under dotted names.
class Collector {
 public:
  explicit Collector(PthContainer& container) : container_(container) {}

  TensorMap collect(const PickleValue& dict) && {
    visit(dict, "", 0);
    return std::move(tensors_);
  }

 private:
  void visit(const PickleValue& dict, const std::string& prefix, int depth) {
    if (depth == kMaxDepth || !visited_.insert(&dict).second) return;
    for (const auto& [key, entry] : dict.entries) {
      const PickleValue& value = without_parameter(*entry);
      const PthView* described = container_.tensor_of(value);
      const bool is_tensor = described || PthView::is_one(value);
      if (key->kind != Kind::text || (!is_tensor && value.entries.empty())) continue;
      if (prefix.size() + key->text.size() > kMaxPthName || ++names_ > kMaxNames) {
        throw InputError("its names are over the limit of {}, each of {} bytes",
                         fmt::group_digits(kMaxNames), fmt::group_digits(kMaxPthName));
      }
      const std::string name = prefix + std::string(key->text);
      if (is_tensor) {
        tensors_[name] = rebuild(described ? *described : PthView::read(value, name), name);
      } else {
        visit(value, name + ".", depth + 1);
      }
    }
  }

  at::Tensor rebuild(const PthView& view, const std::string& name) {
    const PthStorage& storage = view.storage;
    const at::Tensor& bytes = bytes_of(storage.key);
    const auto element_size = static_cast<std::int64_t>(c10::elementSize(storage.type));
    const std::int64_t length = bytes.numel() / element_size;
    if (!view.fits(length)) {
      throw InputError("the file is damaged: the tensor '{}' lies outside its storage", name);
    }
    if (view.is_empty()) return at::empty(view.shape, storage.type);
    return bytes.narrow(0, 0, length * element_size)
        .view(storage.type)
        .as_strided(view.shape, view.strides, storage.offset + view.offset);
  }

  const at::Tensor& bytes_of(std::string_view storage) {
    at::Tensor& bytes = storages_[storage];
    if (!bytes.defined()) {
      const std::size_t size = container_.size_of(storage);
      bytes = at::empty({static_cast<std::int64_t>(size)}, at::kByte);
      if (size > 0) container_.read(storage, {static_cast<char*>(bytes.data_ptr()), size});
    }
    return bytes;
  }

  PthContainer& container_;
  std::map<std::string_view, at::Tensor> storages_;
  std::set<const PickleValue*> visited_;
  std::size_t names_ = 0;
  TensorMap tensors_;
};

bool is_tar(std::string_view bytes) {
  return bytes.size() > 262 && bytes.substr(257, 5) == "ustar";
}

std::unique_ptr<PthContainer> open_container(std::string_view bytes) {
  if (bytes.starts_with("PK")) return open_zip_pth(bytes);
  if (!bytes.starts_with('\x80') && is_tar(bytes)) return open_tar_pth(bytes);
  return open_legacy_pth(bytes);
}

}  // namespace

bool seems_pth(std::string_view bytes) {
  return bytes.starts_with("PK") || bytes.starts_with('\x80') || is_tar(bytes);
}

Weights parse_pth(std::string_view bytes, std::string_view source) {
  try {
    const auto container = open_container(bytes);
    const PickleValue& root = container->root();
    Weights weights{Collector(*container).collect(state_dict_in(root)), class_names_in(root),
                    root["meta"][kTrueOrderKey].integer == 1};
    if (weights.tensors.empty()) {
      throw InputError(
          "it holds no tensors by name\nSave a model's with torch.save(model.state_dict(), FILE).");
    }
    note_blank_place(weights, root["meta"], state_dict_in(root));
    return weights;
  } catch (const InputError& error) {
    throw InputError("{}: {}", source, error.what());
  }
}

}  // namespace keel
