/* Planted faults that need one rare sound or movement. The default scenarios miss them, and
 * `hearing-aid hunt` is there to find them. Real firmware has no such file. */
#include "example.h"

#define LOUD_DB_SPL 75
#define NEAR_PATH_POWER 0.004f /* Between an ear at rest and one with a hand at it, for an N3 fitting. */

NarrowFaults narrow;

typedef struct {
    float state_1, state_2, power_near, power;
} ToneMeter;

/* True while a loud tone within about 10% of `hz` is most of the sound. */
static int loud_tone(ToneMeter *meter, const float *block, float hz) {
    float angle = TURN * hz / RATE_HZ, damping = angle / 5, cosine = cosf(angle), passed[BLOCK];
    for (int i = 0; i < BLOCK; i++) {
        passed[i] = (damping * block[i] + meter->state_1) / (1 + damping);
        meter->state_1 = 2 * cosine * passed[i] + meter->state_2;
        meter->state_2 = (damping - 1) * passed[i] - damping * block[i];
    }
    meter->power_near += per_block(100) * (power_of(passed) - meter->power_near);
    meter->power += per_block(100) * (power_of(block) - meter->power);
    return meter->power_near > 0.8f * meter->power && db_spl_of(meter->power_near) > LOUD_DB_SPL;
}

/* diverge_hz: on a loud tone near this frequency, the canceller learns the wrong way for a while. */
static void diverge(const float *block, Tuning *tuning) {
    static ToneMeter meter;
    static float tone_ms;
    tone_ms = loud_tone(&meter, block, narrow.diverge_hz) ? tone_ms + BLOCK_MS : 0;
    if (tone_ms > 300) tuning->step *= -4;
}

/* alias_hz: a loud tone near this frequency is mirrored, as by a decimator that overflows. */
static void alias(float *block) {
    static ToneMeter meter;
    static float tone_ms;
    tone_ms = loud_tone(&meter, block, narrow.alias_hz) ? tone_ms + BLOCK_MS : 0;
    if (tone_ms > 300)
        for (int i = 0; i < BLOCK; i++) block[i] = block[i - i % 4];
}

/* forget_s: when something has stayed near the ear for this long, the canceller stops for a while. */
static void forget(Tuning *tuning) {
    static float near_ms, highest;
    float power = canceller_path_power();
    /* The canceller unlearns a strong path only in part, so a fall to half counts as having left. */
    highest = power > NEAR_PATH_POWER ? fmaxf(highest, power) : 0;
    near_ms = power > NEAR_PATH_POWER && power > highest / 2 ? near_ms + BLOCK_MS : 0;
    if (near_ms > 1000 * narrow.forget_s + 700) near_ms = 0;
    if (near_ms > 1000 * narrow.forget_s) tuning->step = 0;
}

void narrow_at_microphone(float *block, Tuning *tuning) {
    if (narrow.diverge_hz) diverge(block, tuning);
    if (narrow.alias_hz) alias(block);
    if (narrow.forget_s) forget(tuning);
}

/* gap_db_spl: the table of gains has a hole 5 dB wide, which a steady sound falls into after a second. */
static int in_gap(const float *block) {
    static float power, steady_ms;
    power += per_block(30) * (power_of(block) - power);
    steady_ms = fabsf(db_spl_of(power) - narrow.gap_db_spl) < 2.5f ? steady_ms + BLOCK_MS : 0;
    return steady_ms > 1000;
}

/* stall_hz: the gain sticks low once eight onsets have come at this rate, within a fifth. */
static int stalled(const float *block) {
    static float power, peak_db, since_ms;
    static int sounding, in_time;
    power += per_block(2) * (power_of(block) - power);
    float level_db = db_spl_of(power), period_ms = 1000 / narrow.stall_hz;
    peak_db = fmaxf(level_db, peak_db - 0.02f * BLOCK_MS);
    since_ms += BLOCK_MS;
    if (level_db < peak_db - 18) sounding = 0;
    if (level_db > peak_db - 6 && !sounding) {
        in_time = since_ms > 0.8f * period_ms ? in_time + 1 : 0;
        sounding = 1, since_ms = 0;
    }
    if (since_ms > 1.2f * period_ms) in_time = 0;
    return in_time >= 8;
}

void narrow_in_gains(const float *block, float *gain_db) {
    if ((narrow.gap_db_spl && in_gap(block)) || (narrow.stall_hz && stalled(block)))
        for (int band = 0; band < BANDS; band++) gain_db[band] -= 15;
}
