#include "runtime/weights/pth.h"

#include <algorithm>
#include <array>
#include <set>

#include <ATen/ops/empty.h>

#include "runtime/weights/ctc_blank.h"
#include "runtime/weights/pth_file.h"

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
  explicit Collector(PthFile& file) : file_(file) {}

  TensorMap collect(const PickleValue& dict) && {
    visit(dict, "", 0);
    return std::move(tensors_);
  }

 private:
  void visit(const PickleValue& dict, const std::string& prefix, int depth) {
    if (depth == kMaxDepth || !visited_.insert(&dict).second) return;
    for (const auto& [key, value] : dict.entries) {
      const bool is_tensor = file_.is_tensor(*value);
      if (key->kind != Kind::text || (!is_tensor && value->entries.empty())) continue;
      if (prefix.size() + key->text.size() > kMaxPthName || ++names_ > kMaxNames) {
        throw InputError("its names are over the limit of {}, each of {} bytes",
                         fmt::group_digits(kMaxNames), fmt::group_digits(kMaxPthName));
      }
      const std::string name = prefix + std::string(key->text);
      if (is_tensor) {
        tensors_[name] = file_.tensor(*value, name);
      } else {
        visit(*value, name + ".", depth + 1);
      }
    }
  }

  PthFile& file_;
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

PthFile::PthFile(std::string_view bytes) : container_(open_container(bytes)) {}

const PickleValue& PthFile::state_dict() const { return state_dict_in(root()); }

Weights PthFile::weights() {
  Weights weights{tensors_in(state_dict()), class_names_in(root()),
                  root()["meta"][kTrueOrderKey].integer == 1};
  if (weights.tensors.empty()) {
    throw InputError(
        "it holds no tensors by name\nSave a model's with torch.save(model.state_dict(), FILE).");
  }
  note_blank_place(weights, root()["meta"], state_dict());
  return weights;
}

TensorMap PthFile::tensors_in(const PickleValue& dict) { return Collector(*this).collect(dict); }

bool PthFile::is_tensor(const PickleValue& value) const {
  const PickleValue& bare = without_parameter(value);
  return container_->tensor_of(bare) || PthView::is_one(bare);
}

at::Tensor PthFile::tensor(const PickleValue& value, const std::string& name) {
  const PickleValue& bare = without_parameter(value);
  const PthView* described = container_->tensor_of(bare);
  const PthView view = described ? *described : PthView::read(bare, name);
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

const at::Tensor& PthFile::bytes_of(std::string_view storage) {
  at::Tensor& bytes = storages_[storage];
  if (!bytes.defined()) {
    const std::size_t size = container_->size_of(storage);
    bytes = at::empty({static_cast<std::int64_t>(size)}, at::kByte);
    if (size > 0) container_->read(storage, {static_cast<char*>(bytes.data_ptr()), size});
  }
  return bytes;
}

bool seems_pth(std::string_view bytes) {
  return bytes.starts_with("PK") || bytes.starts_with('\x80') || is_tar(bytes);
}

Weights parse_pth(std::string_view bytes, std::string_view source) {
  try {
    return PthFile(bytes).weights();
  } catch (const InputError& error) {
    throw InputError("{}: {}", source, error.what());
  }
}

}  // namespace keel
