// What reading and writing with FFmpeg share.
#pragma once

#include <array>
#include <memory>
#include <string>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libswscale/swscale.h>
}

namespace keel::clips {

template <class T, void (*kFree)(T**)>
struct FreeWith {
  void operator()(T* object) const { kFree(&object); }
};
template <class T, void (*kFree)(T**)>
using Owned = std::unique_ptr<T, FreeWith<T, kFree>>;
using Scaler = std::unique_ptr<SwsContext, decltype(&sws_freeContext)>;

inline std::string reason_for(int status) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> reason{};
  av_strerror(status, reason.data(), reason.size());
  return reason.data();
}

}  // namespace keel::clips
