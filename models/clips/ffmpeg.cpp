#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
#include <vector>

extern "C" {
#include <libavutil/display.h>
}

#include <ATen/ATen.h>

#include "models/clips/ffmpeg_handles.h"
#include "models/clips/frame_source.h"
#include "models/image/image.h"
#include "runtime/core/files.h"
#include "runtime/core/stopwatch.h"
#include "runtime/device/process.h"

namespace keel::clips {
namespace {

// The container formats that hold their own data. Playlists, which name other files and hosts, are
// not among them.
constexpr const char* kContainers =
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,gif,yuv4mpegpipe,h264,hevc,m4v";
// The time limit for opening a file, and then for each frame.
constexpr double kPatienceSeconds = 60;
// A decoder may give this many fewer frames than the container lists, as with packed B-frames.
constexpr std::int64_t kMostSwallowed = 2;

void check(int status, std::string_view problem) {
  if (status >= 0) return;
  if (status == AVERROR_EXIT) throw InputError("reading it took over {} seconds", kPatienceSeconds);
  throw InputError("{} ({})", problem, reason_for(status));
}

// A file's packets of video, and the frames that they decode to, in order from some keyframe on.
class Decoder {
 public:
  explicit Decoder(const std::string& path) {
    AVFormatContext* file = avformat_alloc_context();
    file->interrupt_callback = {[](void* clock) { return is_late(clock) ? 1 : 0; }, &clock_};
    file->protocol_whitelist = av_strdup("file");
    file->format_whitelist = av_strdup(kContainers);
    check(avformat_open_input(&file, ("file:" + path).c_str(), nullptr, nullptr),
          "not a video, or one that is cut short");
    file_.reset(file);
    // MOV and Matroska headers state all that a decoder needs. For other formats FFmpeg must look
    // ahead.
    if (const std::string_view kind = file->iformat->name;
        !kind.starts_with("mov") && !kind.starts_with("matroska")) {
      check(avformat_find_stream_info(file, nullptr), "the video is damaged");
    }
    const AVCodec* codec = nullptr;
    const int number = av_find_best_stream(file, AVMEDIA_TYPE_VIDEO, -1, -1, &codec, 0);
    check(number, "it has no video that this FFmpeg can decode");
    stream_ = file->streams[number];
    codec_.reset(avcodec_alloc_context3(codec));
    check(avcodec_parameters_to_context(codec_.get(), stream_->codecpar), "the video is damaged");
    codec_->thread_count = 1;  // The data loader has its own threads.
    codec_->max_pixels = kMaxPixels;
    check(avcodec_open2(codec_.get(), codec, nullptr), "its decoder cannot start");
  }

  void restart_clock() { clock_.restart(); }

  // The next packet, or null at the end.
  const AVPacket* next_packet() {
    for (;;) {
      av_packet_unref(packet_.get());
      const int status =
          is_late(&clock_) ? AVERROR_EXIT : av_read_frame(file_.get(), packet_.get());
      if (status == AVERROR_EOF) return nullptr;
      check(status, "the video is cut short or damaged");
      if (packet_->stream_index != stream_->index || packet_->size == 0) continue;
      if (packet_->flags & AV_PKT_FLAG_CORRUPT) {
        throw InputError("the video is cut short or damaged");
      }
      return packet_.get();
    }
  }

  bool seek(std::int64_t time) {
    avcodec_flush_buffers(codec_.get());
    return av_seek_frame(file_.get(), stream_->index, time, AVSEEK_FLAG_BACKWARD) >= 0;
  }

  // The next frame, or null at the end. A frame that is not `wanted`, by its time, is skipped if no
  // other frame depends on it.
  const AVFrame* next_frame(const auto& wanted) {
    for (;;) {
      const int status = avcodec_receive_frame(codec_.get(), frame_.get());
      if (status == AVERROR_EOF) return nullptr;
      if (status != AVERROR(EAGAIN)) {
        check(status, "the video is damaged");
        if (frame_->decode_error_flags != 0) throw InputError("the video is damaged");
        return frame_.get();
      }
      const AVPacket* packet = next_packet();
      codec_->skip_frame = !packet || wanted(packet->pts) ? AVDISCARD_DEFAULT : AVDISCARD_NONREF;
      check(avcodec_send_packet(codec_.get(), packet), "the video is damaged");
    }
  }

  double seconds_in(std::int64_t time) const {
    return static_cast<double>(time) * av_q2d(stream_->time_base);
  }
  double frames_a_second() const {
    const AVRational rate = av_guess_frame_rate(file_.get(), stream_, nullptr);
    return rate.num > 0 && rate.den > 0 ? av_q2d(rate) : kUsualFrameRate;
  }

  // How often a player would turn the frames by a quarter, anticlockwise.
  std::int64_t quarter_turns() const {
    const AVCodecParameters& about = *stream_->codecpar;
    const AVPacketSideData* matrix = av_packet_side_data_get(
        about.coded_side_data, about.nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    if (!matrix || matrix->size < 9 * sizeof(std::int32_t)) return 0;
    const double degrees =
        av_display_rotation_get(reinterpret_cast<const std::int32_t*>(matrix->data));
    return std::isfinite(degrees) ? std::lround(degrees / 90) : 0;
  }

 private:
  static bool is_late(void* clock) {
    return static_cast<Stopwatch*>(clock)->seconds() > kPatienceSeconds;
  }

  Stopwatch clock_;
  Owned<AVFormatContext, avformat_close_input> file_;
  AVStream* stream_ = nullptr;
  Owned<AVCodecContext, avcodec_free_context> codec_;
  Owned<AVPacket, av_packet_free> packet_{av_packet_alloc()};
  Owned<AVFrame, av_frame_free> frame_{av_frame_alloc()};
};

// Lists the packets once, without decoding. If each packet has a timestamp of its own, reading
// seeks to the keyframe before each frame. Otherwise it decodes from the start, and counts frames.
class Video final : public FrameSource {
 public:
  explicit Video(std::string path) : path_(std::move(path)) {
    decoder_.emplace(path_);
    while (const AVPacket* packet = decoder_->next_packet()) {
      if (packet->flags & AV_PKT_FLAG_KEY) keyframes_.push_back(packet->pts);
      if (!(packet->flags & AV_PKT_FLAG_DISCARD)) times_.push_back(packet->pts);
      if (count() > kMaxFrames) {
        throw InputError("it has more than the limit of {} frames", kMaxFrames);
      }
    }
    if (times_.empty()) throw InputError("the video has no frames");
    std::ranges::sort(times_);
    std::ranges::sort(keyframes_);
    can_seek_ = has_times_ =
        times_.front() != AV_NOPTS_VALUE && std::ranges::adjacent_find(times_) == times_.end();
  }

  std::int64_t count() const override { return std::ssize(times_); }
  double seconds_at(std::int64_t frame) const override {
    return has_times_ ? decoder_->seconds_in(times_[frame] - times_.front())
                      : static_cast<double>(frame) / decoder_->frames_a_second();
  }

 private:
  at::Tensor read_next(std::span<const std::int64_t> later) override {
    decoder_->restart_clock();
    if (const AVFrame* frame = can_seek_ ? find_by_time(later) : nullptr) return to_rgb(*frame);
    if (std::exchange(can_seek_, false) || later.front() < next_) {
      decoder_.emplace(path_);
      next_ = 0;
    }
    // The last few frames are converted whether or not they are wanted, since one may have to stand
    // in for a missing frame.
    for (; next_ <= later.front(); ++next_) {
      const AVFrame* frame = decoder_->next_frame([](std::int64_t /*time*/) { return true; });
      if (!frame && (next_ == 0 || next_ < count() - kMostSwallowed)) {
        throw InputError("the video ends after {} of its {} frames", next_, count());
      }
      if (frame && (next_ == later.front() || next_ + 1 >= count() - kMostSwallowed)) {
        latest_ = to_rgb(*frame);
      }
    }
    return latest_;
  }

  const AVFrame* find_by_time(std::span<const std::int64_t> later) {
    const std::int64_t time = times_[later.front()];
    const auto after = std::ranges::upper_bound(keyframes_, time);
    if (after == keyframes_.begin()) return nullptr;
    const std::int64_t keyframe = *std::prev(after);
    if ((later.front() < next_ || times_[next_] < keyframe) && !decoder_->seek(keyframe)) {
      return nullptr;
    }
    const auto wanted = [&](std::int64_t at) {
      return std::ranges::binary_search(later, at, {}, [&](auto frame) { return times_[frame]; });
    };
    next_ = later.front() + 1;
    const AVFrame* frame = decoder_->next_frame(wanted);
    while (frame && frame->pts < time) frame = decoder_->next_frame(wanted);
    return frame && frame->pts == time ? frame : nullptr;
  }

  at::Tensor to_rgb(const AVFrame& frame) {
    const int width = frame.width;
    const int height = frame.height;
    scaler_.reset(sws_getCachedContext(scaler_.release(), width, height,
                                       static_cast<AVPixelFormat>(frame.format), width, height,
                                       AV_PIX_FMT_RGB24, SWS_BICUBIC, nullptr, nullptr, nullptr));
    if (!scaler_) throw InputError("its pixels are of a kind that FFmpeg cannot convert");
    if (const std::pair colours{frame.colorspace, frame.color_range}; colours != colours_) {
      colours_ = colours;
      const int* matrix = sws_getCoefficients(frame.colorspace);
      sws_setColorspaceDetails(scaler_.get(), matrix, frame.color_range == AVCOL_RANGE_JPEG, matrix,
                               1, 0, 1 << 16, 1 << 16);
    }
    // The vector code of sws_scale writes past the end of a row.
    const at::Tensor padded =
        at::empty({height + 1, (std::int64_t{width} / 64 + 2) * 64, 3}, at::kByte);
    const std::array<std::uint8_t*, 4> planes{padded.data_ptr<std::uint8_t>()};
    const std::array<int, 4> strides{static_cast<int>(padded.stride(0))};
    check(sws_scale(scaler_.get(), frame.data, frame.linesize, 0, height, planes.data(),
                    strides.data()),
          "a frame cannot be converted");
    const at::Tensor pixels = crop(padded, {0, 0, {height, width}});
    const std::int64_t turns = decoder_->quarter_turns();
    return turns == 0 ? pixels : pixels.rot90(turns);
  }

  std::string path_;
  std::optional<Decoder> decoder_;
  std::vector<std::int64_t> times_;
  std::vector<std::int64_t> keyframes_;
  bool has_times_ = false;
  bool can_seek_ = false;
  // The frame that the decoder gives next. Listing the packets leaves it past the end.
  std::int64_t next_ = kMaxFrames;
  at::Tensor latest_;
  Scaler scaler_{nullptr, sws_freeContext};
  std::pair<AVColorSpace, AVColorRange> colours_{AVCOL_SPC_UNSPECIFIED, AVCOL_RANGE_UNSPECIFIED};
};

}  // namespace

std::unique_ptr<FrameSource> open_video(const std::string& path) {
  static std::once_flag once;
  // Keel reports the errors.
  if (Process::is_keels()) std::call_once(once, [] { av_log_set_level(AV_LOG_QUIET); });
  // Opening a pipe or a device could block for ever.
  if (std::error_code error; !fs::is_regular_file(path, error)) {
    throw InputError("{}: cannot read: {}", path, error ? error.message() : "not a regular file");
  }
  return std::make_unique<Video>(path);
}

}  // namespace keel::clips
