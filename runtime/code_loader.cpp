#include "runtime/code_loader.h"

#include <algorithm>
#include <string>

namespace abele::runtime {

class CodeLoader::Loaded {
 public:
  Loaded(CodeLoader& loader, const CodeImage& image)
      : loader_(loader), bytes_(std::ssize(image.code)), unit_(loader.device_.load(image.code)) {
    for (const std::string& symbol : image.symbols) kernels_.push_back(unit_->find_kernel(symbol));
    ++loader_.loads_;
    loader_.peak_bytes_ = std::max(loader_.peak_bytes_.load(), loader_.bytes_ += bytes_);
  }

  Loaded(const Loaded&) = delete;
  Loaded& operator=(const Loaded&) = delete;

  ~Loaded() {
    unit_.reset();
    loader_.bytes_ -= bytes_;
  }

  const Kernels& kernels() const { return kernels_; }

 private:
  CodeLoader& loader_;
  std::int64_t bytes_;
  std::unique_ptr<CodeUnit> unit_;
  Kernels kernels_;
};

std::shared_ptr<const CodeLoader::Kernels> CodeLoader::load(std::size_t unit) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const Kernels> kernels = loaded_[unit].lock();
  if (!kernels) {
    const auto code = std::make_shared<Loaded>(*this, executable_.code_units[unit]);
    loaded_[unit] = kernels = {code, &code->kernels()};
  }
  return kernels;
}

}  // namespace abele::runtime
