#include <ATen/ATen.h>

#include "models/image/formats.h"
#include "models/image/opencv.h"

namespace keel {

bool has_opencv() { return false; }

at::Tensor decode_with_opencv(std::string_view bytes, bool /*orient*/) {
  throw InputError(
      "it is a {} image, and this build of Keel, without OpenCV, reads JPEG and PNG\n"
      "Convert it to one of those, or build Keel where OpenCV is installed.",
      image_format(bytes));
}

at::Tensor decode_unscaled_with_opencv(std::string_view bytes) {
  return decode_with_opencv(bytes, false);
}

at::Tensor warp_image(const at::Tensor& /*image*/, const Affine& /*motion*/, Size /*size*/,
                      Resampling::Filter /*filter*/, const std::vector<double>& /*colour*/) {
  throw InternalError("internal error: this build of Keel has no OpenCV to warp an image with");
}

Outlines trace_pieces(const RunMask& /*mask*/) {
  throw InputError("this build of Keel has no OpenCV to turn masks into polygons with");
}

at::Tensor render_text(const std::string& /*text*/) { return at::zeros({0, 0, 1}, at::kByte); }

}  // namespace keel
