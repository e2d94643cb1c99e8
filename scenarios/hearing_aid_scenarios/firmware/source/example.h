/* What the parts of the example firmware share. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <math.h>
#include <stdint.h>
#include <string.h>

/* These three must agree with the `build` table in hearing-aid.toml. */
#define RATE_HZ 24000
#define BLOCK 32
#define FULL_SCALE_DB_SPL 120

#define BANDS 8
#define BLOCK_MS (1000.0f * BLOCK / RATE_HZ)
#define TURN 6.28318531f

typedef struct {
    float gain_db;            /* Added to the prescription. */
    float bass_db;            /* Added below 1 kHz. */
    float treble_db;          /* Added above 2 kHz. */
    float ratio;              /* Of the compressor. */
    float attack_ms;
    float release_ms;
    float noise_reduction_db; /* The most that steady noise is turned down. */
    float limit_db_spl;       /* The loudest tone that the receiver plays. */
    float step;               /* How fast the canceller learns. 0 turns it off. */
    float shift_hz;           /* Keeps the canceller from taking a tone for feedback. */
    float noise_db_spl;       /* Of the input stage. */
} Tuning;

/* canceller.c */
void canceller_subtract(float *block, float step);
void canceller_remember(const float *played);
float canceller_path_power(void);

/* compressor.c */
extern const float band_centre_hz[BANDS];
void compressor_open(void);
void compressor_gains(const float *block, const Tuning *tuning, float *gain_db);

/* equaliser.c */
void equaliser_open(void);
void equaliser_apply(float *block, const float *gain_db, float shift_hz);

/* faults.c */
int faults_open(const char *ear, const char *settings, Tuning *tuning);
void faults_at_microphone(float *block, Tuning *tuning);
void faults_in_gains(const float *block, float *gain_db);
void faults_at_receiver(float *block);
void faults_on_request(void);

/* narrow_faults.c */
typedef struct {
    float diverge_hz, alias_hz, gap_db_spl, stall_hz, forget_s;
} NarrowFaults;
extern NarrowFaults narrow;
void narrow_at_microphone(float *block, Tuning *tuning);
void narrow_in_gains(const float *block, float *gain_db);

static inline float from_db(float db) { return expf(0.115129255f * db); }

static inline float rms_at(float db_spl) { return from_db(db_spl - FULL_SCALE_DB_SPL); }

static inline float db_spl_of(float power) { return 4.34294482f * logf(power + 1e-20f) + FULL_SCALE_DB_SPL; }

/* The share of a step that a smoother with this time constant covers in one block. */
static inline float per_block(float time_ms) { return BLOCK_MS / (time_ms + BLOCK_MS); }

static inline float power_of(const float *block) {
    float sum = 0;
    for (int i = 0; i < BLOCK; i++) sum += block[i] * block[i];
    return sum / BLOCK;
}

/* White noise with an rms of 1. */
static inline float noise(uint32_t *state) {
    *state = *state * 1664525u + 1013904223u;
    return ((float)(*state >> 8) / (1 << 23) - 1) * 1.7320508f;
}

/* Drop the oldest block of `history`, and put `block` at its end. */
static inline void push(float *history, int length, const float *block) {
    memmove(history, history + BLOCK, (size_t)(length - BLOCK) * sizeof *history);
    memcpy(history + length - BLOCK, block, BLOCK * sizeof *history);
}

/* out[i] is the sum of kernel[k] * signal[i + k] for one block. This is where the time goes, and
 * compilers turn it into vector code. */
static inline void correlate(float *out, const float *signal, const float *kernel, int taps) {
    float sum[BLOCK] = {0};
    for (int k = 0; k < taps; k++, signal++)
        for (int i = 0; i < BLOCK; i++) sum[i] += kernel[k] * signal[i];
    memcpy(out, sum, sizeof sum);
}

#endif
