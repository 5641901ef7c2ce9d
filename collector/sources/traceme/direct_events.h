// Takes TensorFlow's whole events to the ring on their own threads, past its
// recorder. An event in the recorder is freed by another thread, which makes
// all of the job's allocations slower. The recorder still joins the events that
// come in halves, names the threads, and keeps what a full ring has no room
// for.

#ifndef TFPROF_COLLECTOR_SOURCES_TRACEME_DIRECT_EVENTS_H_
#define TFPROF_COLLECTOR_SOURCES_TRACEME_DIRECT_EVENTS_H_

#include "collector/sources/traceme/recorder.h"

namespace tfprof::collector::traceme::direct_events {

// `recorder` is that of the library, has passed its self-test, and is stopped.
// Returns false if its calls cannot be followed.
bool Follow(const char* library_path, const Recorder& recorder);

void SetOn(bool is_on);
// Each thread's next event goes through the recorder, and so brings its name.
void AskForNames();

}  // namespace tfprof::collector::traceme::direct_events

#endif  // TFPROF_COLLECTOR_SOURCES_TRACEME_DIRECT_EVENTS_H_
