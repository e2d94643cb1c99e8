/* What pytest-hearing-aid calls in a firmware build.
 *
 * Each ear runs in a process of its own, so the firmware may keep its state in globals. The rate, the
 * block size and the pressure of a sample of 1.0 are those of the `build` table in hearing-aid.toml.
 */
#ifndef HEARING_AID_H
#define HEARING_AID_H

#ifdef _WIN32
#define HEARING_AID_EXPORT __declspec(dllexport)
#else
#define HEARING_AID_EXPORT __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Power on. `ear` is "left" or "right", and `settings` is the text of that key in hearing-aid.toml.
 * Return 0 for success. Otherwise say why on stderr. */
HEARING_AID_EXPORT int hearing_aid_open(const char *ear, const char *settings);

/* Turn one block of the microphone's samples into the receiver's. They are heard during the next block. */
HEARING_AID_EXPORT void hearing_aid_process(const float *microphone, float *receiver, int samples);

/* Optional. Serve a request between two blocks: "volume -6", "program 2", or
 * "fitting NAME 500:35 1000:40" with this ear's hearing loss as Hz:dB. Return 0 if it was served. */
HEARING_AID_EXPORT int hearing_aid_request(const char *request);

#ifdef __cplusplus
}
#endif

#endif
