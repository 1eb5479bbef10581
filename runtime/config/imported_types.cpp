#include "runtime/config/imported_types.h"

#include <optional>

#include "runtime/config/lookup.h"
#include "runtime/config/sections.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

// The classes, by package, that are not in the registry as "package.Class".
const Named<std::string_view>& irregular_names() {
  static const Named<std::string_view> names{
      // Layers and initialisers.
      {"torch.BatchNorm1d", "BN1d"},
      {"torch.BatchNorm2d", "BN"},
      {"torch.BatchNorm3d", "BN3d"},
      {"torch.SyncBatchNorm", "SyncBN"},
      {"torch.GroupNorm", "GN"},
      {"torch.LayerNorm", "LN"},
      {"torch.ReLU", "ReLU"},
      {"torch.SiLU", "SiLU"},
      {"torch.GELU", "GELU"},
      {"torch.Tanh", "Tanh"},
      {"torch.Linear", "Linear"},
      {"torch.Conv2d", "Conv2d"},
      {"torch.ConvTranspose2d", "deconv"},
      {"mmcv.Linear", "Linear"},
      {"mmcv.Conv2d", "Conv2d"},
      {"mmcv.ConvTranspose2d", "deconv"},
      {"mmcv.Swish", "Swish"},
      {"mmcv.GELU", "GELU"},
      {"mmdet.SiLU", "SiLU"},
      {"mmpretrain.LayerNorm2d", "LN2d"},
      {"mmengine.SyncBatchNorm", "SyncBN"},
      {"mmengine.ConstantInit", "Constant"},
      {"mmengine.KaimingInit", "Kaiming"},
      {"mmengine.NormalInit", "Normal"},
      {"mmengine.PretrainedInit", "Pretrained"},
      {"mmengine.TruncNormalInit", "TruncNormal"},
      {"mmengine.UniformInit", "Uniform"},
      {"mmengine.XavierInit", "Xavier"},
      // Parts that their owners build without the registry.
      {"mmcv.nms", "nms"},
      {"mmcv.RoIAlign", "RoIAlign"},
      {"mmaction.ActionDataPreprocessor", "ActionDataPreprocessor"},
      {"mmdet.BboxOverlaps2D", "BboxOverlaps2D"},
      {"mmdet3d.BboxOverlapsNearest3D", "BboxOverlapsNearest3D"},
      {"mmocr.CTCPostProcessor", "CTCPostProcessor"},
      {"mmocr.DBPostprocessor", "DBPostprocessor"},
      {"mmocr.Dictionary", "Dictionary"},
      {"mmocr.LineJsonParser", "LineJsonParser"},
      {"mmocr.LineStrParser", "LineStrParser"},
      {"mmocr.TextDetDataPreprocessor", "TextDetDataPreprocessor"},
      {"mmocr.TextRecogDataPreprocessor", "TextRecogDataPreprocessor"},
      // MMDetection's classes that MMDetection3D exports too.
      {"mmdet3d.FPN", "mmdet.FPN"},
      {"mmdet3d.FocalLoss", "mmdet.FocalLoss"},
      {"mmdet3d.RandomSampler", "mmdet.RandomSampler"},
      {"mmdet3d.ResNet", "mmdet.ResNet"},
      {"mmdet3d.ResNetV1d", "mmdet.ResNetV1d"},
      {"mmdet3d.Shared2FCBBoxHead", "mmdet.Shared2FCBBoxHead"},
      {"mmdet3d.SingleRoIExtractor", "mmdet.SingleRoIExtractor"},
      {"mmdet3d.SmoothL1Loss", "mmdet.SmoothL1Loss"}};
  return names;
}

// PyTorch's schedulers, losses and quantised layers are namesakes of other classes, so only its
// optimizers and plain layers are renamed.
std::optional<std::string> name_from_torch(std::string_view module, std::string_view name) {
  if (module == "torch.optim" || module == "torch.optim." + lower_case(name)) {
    return std::string(name);
  }
  if (module != "torch.nn" && !is_under(module, "torch.nn.modules")) return std::nullopt;
  const std::string_view* layer = irregular_names().find(fmt::format("torch.{}", name));
  return layer ? std::optional<std::string>(*layer) : std::nullopt;
}

// `owner` is the key of the mapping that has `key`.
std::optional<std::string> registered_name(std::string_view path, std::string_view key,
                                           std::string_view owner) {
  const std::string_view module = scope_of(path);
  const std::string_view package = module.substr(0, module.find('.'));
  const std::string name(unscoped(path));
  if (key == "dtype") return module == "torch" ? std::optional(name) : std::nullopt;
  if (package == "torch") return name_from_torch(module, name);
  if (module == package || !is_openmmlab(package)) return std::nullopt;

  std::string scoped = fmt::format("{}.{}", package, name);
  if (const std::string_view* other = irregular_names().find(scoped)) return std::string(*other);
  // A transform that wraps another has it built in, and knows it by its plain name.
  const bool is_wrapped = key == "resize_type" || owner == "pad_cfg";
  return package == "mmengine" || is_wrapped ? name : scoped;
}

void name_types_under(Node& node, std::string_view owner) {
  if (auto* list = node.get_if<Node::List>()) {
    for (Node& item : *list) name_types_under(item, owner);
  } else if (auto* map = node.get_if<Node::Map>()) {
    for (auto& [key, value] : *map) {
      name_types_under(value, key);
      auto* path = value.get_if<std::string>();
      if (!path || !takes_a_class(key)) continue;
      if (auto name = registered_name(*path, key, owner)) *path = *std::move(name);
    }
  }
}

}  // namespace

bool takes_a_class(std::string_view key) {
  return key == "type" || key.ends_with("_type") || key == "constructor" || key == "dtype";
}

void name_imported_types(Node& node) { name_types_under(node, ""); }

}  // namespace keel
