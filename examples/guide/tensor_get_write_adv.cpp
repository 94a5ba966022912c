// Shows when variables move between the host and the device.

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::Tensor;

int main() {
  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const Tensor a = abele::variable(3, {.name = "a"});
  const Tensor b = abele::constant(1, {.name = "b"});
  const auto total = abele::d2h_stream({}, abele::int32, "total");
  ops::host_store(total, a + b);

  const abele::Session session(ir);
  const auto moved = [&](int uploads, int downloads) {
    return session.stats().uploads == uploads && session.stats().downloads == downloads;
  };
  // A new Session is attached. Leaving a scope detaches it.
  session.enter().exit();
  session.write_variable_data(a, 5);
  guide::check("a detached write only changes the host's copy", moved(1, 1));
  {
    const auto attached = session.enter();
    guide::check("a", session.get_tensor_data(a), {}, {5});
    guide::check("total", session.run()[total], {}, {6});
    guide::check("b", session.get_tensor_data(b), {}, {1});
    guide::check("entering uploads, and a constant needs no download", moved(2, 1));

    guide::check("a", session.get_tensors_data({a, b}).at(a), {}, {5});
    guide::check("the first read of a variable after a run downloads", moved(2, 2));

    session.write_variable_data(a, 5);
    guide::check("a", session.get_tensor_data(a), {}, {5});
    guide::check("an attached write uploads", moved(3, 2));
    guide::check("total", session.run()[total], {}, {6});
  }
  guide::check("a", session.get_tensors_data({a, b}).at(a), {}, {5});
  guide::check("leaving downloads", moved(3, 3));
}
