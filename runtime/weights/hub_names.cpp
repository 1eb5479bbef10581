#include <array>

#include "runtime/core/text.h"
#include "runtime/weights/hub.h"

namespace keel {
namespace {

using Files = Named<std::string>;

struct TorchvisionModel {
  std::string_view name;
  /// The hashes in the file names of IMAGENET1K_V1 and, if there is one, IMAGENET1K_V2.
  std::string_view first;
  std::string_view second;
};

constexpr auto kTorchvisionModels = std::to_array<TorchvisionModel>({
    {"resnet18", "f37072fd", ""},
    {"resnet34", "b627a593", ""},
    {"resnet50", "0676ba61", "11ad3fa6"},
    {"resnet101", "63fe2227", "cd907fc2"},
    {"resnet152", "394f9c45", "f82ba261"},
    {"resnext50_32x4d", "7cdf4587", "1a0047aa"},
    {"resnext101_32x8d", "8ba56ff5", "110c445d"},
    {"resnext101_64x4d", "173b62eb", ""},
    {"wide_resnet50_2", "95faca4d", "9ba9bcbe"},
    {"wide_resnet101_2", "32ee1156", "d733dc28"},
});

// As in MMEngine, a bare name means the first weights, and `default` the latest.
Files torchvision_files() {
  Files files;
  for (const TorchvisionModel& model : kTorchvisionModels) {
    const auto add = [&](std::string_view variant, std::string_view hash) {
      files[fmt::format("{}{}", model.name, variant)] = fmt::format("{}-{}.pth", model.name, hash);
    };
    add("", model.first);
    add(".imagenet1k_v1", model.first);
    if (!model.second.empty()) add(".imagenet1k_v2", model.second);
    add(".default", model.second.empty() ? model.first : model.second);
  }
  return files;
}

Files openmmlab_files() {
  return {
      {"contrib/resnet50_gn", "resnet50_gn_thangvubk-ad1730dd.pth"},
      {"detectron/resnet101_caffe", "resnet101_caffe-3ad79236.pth"},
      {"detectron/resnet101_gn", "resnet101_gn-cac0ab98.pth"},
      {"detectron/resnet50_caffe", "resnet50_caffe-788b5fa3.pth"},
      {"detectron/resnet50_gn", "resnet50_gn-9186a21c.pth"},
      {"detectron2/resnet101_caffe", "resnet101_msra-6cc46731.pth"},
      {"detectron2/resnet50_caffe", "resnet50_msra-5891d200.pth"},
      {"detectron2/resnext101_32x8d", "resnext101_32x8d-1516f1aa.pth"},
      {"jhu/resnet101_gn_ws", "resnet101_gn_ws-3e3c308c.pth"},
      {"jhu/resnet50_gn_ws", "resnet50_gn_ws-15beedd8.pth"},
      {"jhu/resnext101_32x4d_gn", "resnext101_32x4d_gn-ac3bb84e.pth"},
      {"jhu/resnext101_32x4d_gn_ws", "resnext101_32x4d_gn_ws-34ac1a9e.pth"},
      {"jhu/resnext50_32x4d_gn", "resnext50_32x4d_gn-c7e8b754.pth"},
      {"jhu/resnext50_32x4d_gn_ws", "resnext50_32x4d_gn_ws-0d87ac85.pth"},
      {"contrib/mobilenet_v3_large", "mobilenet_v3_large-bc2c3fd3.pth"},
      {"contrib/mobilenet_v3_small", "mobilenet_v3_small-47085aa1.pth"},
      {"mmdet/mobilenet_v2",
       "mmdetection/v2.0/third_party/mobilenet_v2_batch256_imagenet-ff34753d.pth"},
      {"msra/hrnetv2_w18", "hrnetv2_w18-00eb2006.pth"},
      {"msra/hrnetv2_w18_small", "hrnetv2_w18_small-b5a04e21.pth"},
      {"msra/hrnetv2_w32", "hrnetv2_w32-dc9eeb4f.pth"},
      {"msra/hrnetv2_w40", "hrnetv2_w40-ed0b031c.pth"},
      {"msra/hrnetv2_w48", "hrnetv2_w48-d2186c55.pth"},
      {"regnetx_1.6gf", "regnetx_1.6gf-5791c176.pth"},
      {"regnetx_12gf", "regnetx_12gf-4c2a3350.pth"},
      {"regnetx_3.2gf", "regnetx_3.2gf-c2599b0f.pth"},
      {"regnetx_4.0gf", "regnetx_4.0gf-a88f671e.pth"},
      {"regnetx_400mf", "regnetx_400mf-a5b10d96.pth"},
      {"regnetx_6.4gf", "regnetx_6.4gf-006af45d.pth"},
      {"regnetx_8.0gf", "regnetx_8.0gf-3c68abe7.pth"},
      {"regnetx_800mf", "regnetx_800mf-1f4be4c7.pth"},
      {"resnet101_caffe", "resnet101_caffe-3ad79236.pth"},
      {"resnet101_v1c", "resnet101_v1c-e67eebb6.pth"},
      {"resnet18_v1c", "resnet18_v1c-b5776b93.pth"},
      {"resnet50_caffe", "resnet50_caffe-788b5fa3.pth"},
      {"resnet50_v1c", "resnet50_v1c-2cccc1ad.pth"},
      {"resnext101_32x4d", "resnext101_32x4d-a5af3160.pth"},
      {"resnext101_64x4d", "resnext101_64x4d-ee2c6f71.pth"},
      {"resnext50_32x4d", "resnext50-32x4d-0ab1a123.pth"},
  };
}

std::string file_of(const std::string& location, std::string_view name, const Files& files) {
  if (const std::string* file = files.find(name)) return *file;
  throw InputError(
      "{}: Keel does not know this name\n{}\nAny file can be given by its URL or path.", location,
      suggest(name, files.names()));
}

}  // namespace

std::string url_of(const std::string& location) {
  const auto colon = location.find("://");
  const std::string scheme = lower_case(location.substr(0, colon));
  const std::string name = location.substr(colon + 3);
  if (scheme == "http" || scheme == "https") return location;
  if (scheme == "torchvision" || scheme == "modelzoo") {
    // torchvision itself writes "ResNet50_Weights.IMAGENET1K_V2".
    constexpr std::string_view kClassEnding = "_weights";
    std::string key = lower_case(name);
    if (const auto at = key.find(kClassEnding); at != std::string::npos) {
      key.erase(at, kClassEnding.size());
    }
    return "https://download.pytorch.org/models/" + file_of(location, key, torchvision_files());
  }
  if (scheme == "open-mmlab" || scheme == "openmmlab") {
    const std::string file = file_of(location, name, openmmlab_files());
    const bool has_folder = file.find('/') != std::string::npos;
    return fmt::format("https://download.openmmlab.com/{}{}",
                       has_folder ? "" : "pretrain/third_party/", file);
  }
  throw InputError(
      "{}: Keel cannot fetch this from {}://\nIt knows http://, https://, torchvision://, "
      "open-mmlab:// and, for weights, hf://. Fetch the file, and give its path.",
      location, scheme);
}

}  // namespace keel
