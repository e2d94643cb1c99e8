/* Switches that plant faults, to see what the tests catch. Real firmware has no such file.
 *
 * They come from `settings` in hearing-aid.toml, as in "click_db_spl=100 ear=left". A switch is off at 0.
 * Each field of Tuning is a switch too. With `ear`, the other ear stays healthy.
 */
#include <stdio.h>
#include <stdlib.h>

#include "example.h"

#define LINE 2048 /* Samples that the delay line holds. */

static struct {
    float overflow_db_spl; /* Input with peaks over this level wraps round. */
    float quiet_howl_db;   /* After 0.5 s of quiet, the canceller stops and the gain rises for a while. */
    float pump_db;         /* The gain swings up and down by this much, three times a second. */
    float alpha_db;        /* Every 3 s, the gain above 1 kHz is chopped this deep for `alpha_ms`. */
    float alpha_ms;
    float dead_band_hz;    /* The bands around this frequency are silent. */
    float cut_above_hz;
    float gate_db_spl;     /* Sound under this level is cut off. */
    float fade_db_per_s;   /* The gain sinks from power-on. */
    float wake_s;          /* Silent for this long after power-on. */
    float delay_ms;
    float warble_ms;       /* The delay swings by this much, five times a second. */
    float echo_ms;
    float invert;
    float clip_db_spl;     /* Peaks are cut off at this level. */
    float dead_zone_db_spl; /* Samples under this level are lost, as in a badly biased amplifier. */
    float square;          /* Adds this share of second harmonic. */
    float bits;            /* Of the output. */
    float hold;            /* Each sample is held for this many. */
    float buzz;            /* The depth of a modulation at 120 Hz. */
    float mute_ms;         /* Each second. */
    float repeat_ms;       /* Twice a second, one block is played over and over for this long. */
    float click_db_spl;    /* The peak of a click each second. */
    float crackle_db_spl;  /* The peak of about 20 clicks a second. */
    float hum_db_spl;      /* At 100 Hz. */
    float whine_db_spl;    /* At 6 kHz. */
    float hiss_db_spl;
    float squeal_db_spl;   /* For 250 ms in every 15 s. */
    float burst_db_spl;    /* Noise for 30 ms in every 2 s. */
    float thump_db_spl;    /* Just after power-on. */
    float pop_db_spl;      /* At each request. */
    float crash_s, hang_s, nan_s; /* After this long. */
} on;

static long long blocks;
static int requested;
static uint32_t noise_state = 3;

static int set(const char *name, float value, Tuning *tuning) {
#define SWITCH(group, field) if (strcmp(name, #field) == 0) return (group).field = value, 1
    SWITCH(*tuning, gain_db); SWITCH(*tuning, bass_db); SWITCH(*tuning, treble_db); SWITCH(*tuning, ratio);
    SWITCH(*tuning, attack_ms); SWITCH(*tuning, release_ms); SWITCH(*tuning, noise_reduction_db);
    SWITCH(*tuning, limit_db_spl); SWITCH(*tuning, step); SWITCH(*tuning, shift_hz);
    SWITCH(*tuning, noise_db_spl);
    SWITCH(on, overflow_db_spl); SWITCH(on, quiet_howl_db); SWITCH(on, pump_db); SWITCH(on, alpha_db);
    SWITCH(on, alpha_ms); SWITCH(on, dead_band_hz); SWITCH(on, cut_above_hz); SWITCH(on, gate_db_spl);
    SWITCH(on, fade_db_per_s); SWITCH(on, wake_s); SWITCH(on, delay_ms); SWITCH(on, warble_ms);
    SWITCH(on, echo_ms); SWITCH(on, invert); SWITCH(on, clip_db_spl); SWITCH(on, dead_zone_db_spl);
    SWITCH(on, square); SWITCH(on, bits); SWITCH(on, hold); SWITCH(on, buzz); SWITCH(on, mute_ms);
    SWITCH(on, repeat_ms); SWITCH(on, click_db_spl); SWITCH(on, crackle_db_spl); SWITCH(on, hum_db_spl);
    SWITCH(on, whine_db_spl); SWITCH(on, hiss_db_spl); SWITCH(on, squeal_db_spl); SWITCH(on, burst_db_spl);
    SWITCH(on, thump_db_spl); SWITCH(on, pop_db_spl); SWITCH(on, crash_s); SWITCH(on, hang_s);
    SWITCH(on, nan_s);
    SWITCH(narrow, diverge_hz); SWITCH(narrow, alias_hz); SWITCH(narrow, gap_db_spl);
    SWITCH(narrow, stall_hz); SWITCH(narrow, forget_s);
    return 0;
}

int faults_open(const char *ear, const char *settings, Tuning *tuning) {
    if (strstr(settings, strcmp(ear, "left") == 0 ? "ear=right" : "ear=left")) return 0;
    char word[64], name[64], rest;
    float value;
    for (int used; sscanf(settings, "%63s%n", word, &used) == 1; settings += used) {
        if (strcmp(word, "ear=left") == 0 || strcmp(word, "ear=right") == 0) continue;
        if (sscanf(word, "%63[^=]=%f%c", name, &value, &rest) != 2 || !set(name, value, tuning)) {
            fprintf(stderr, "Unknown setting \"%s\". Write NAME=NUMBER, with a name from faults.c.\n", word);
            return 1;
        }
    }
    return 0;
}

static double now_s(void) { return (double)blocks * BLOCK / RATE_HZ; }

static int after(float time_s) { return time_s && now_s() >= time_s; }

/* True for `length_ms` from the middle of each period. */
static int during(float length_ms, double period_s) {
    return length_ms && fmod(now_s() + period_s / 2, period_s) < length_ms / 1000;
}

/* A sine wave with a peak of 1, at sample `i` of this block. */
static float wave(double hz, int i) {
    double turns = hz * (now_s() + (double)i / RATE_HZ);
    return sinf(TURN * (float)(turns - (double)(long long)turns));
}

#define EACH(sample) for (int i = 0; i < BLOCK; i++) block[i] = (sample)

static void add_tone(float *block, float db_spl, double hz) {
    float peak = 1.41421356f * rms_at(db_spl);
    EACH(block[i] + peak * wave(hz, i));
}

static void add_noise(float *block, float db_spl) {
    float rms = rms_at(db_spl);
    EACH(block[i] + rms * noise(&noise_state));
}

static void howl_after_quiet(const float *block, Tuning *tuning) {
    static float quiet_ms;
    quiet_ms = quiet_ms > 500 || db_spl_of(power_of(block)) < 45 ? quiet_ms + BLOCK_MS : 0;
    if (quiet_ms > 1200) quiet_ms = 0;
    if (quiet_ms > 500) tuning->step = 0, tuning->gain_db += on.quiet_howl_db;
}

void faults_at_microphone(float *block, Tuning *tuning) {
    if (after(on.crash_s)) {
        fputs("The planted crash happens now.\n", stderr);
        abort();
    }
    for (volatile int hung = after(on.hang_s); hung;) continue;
    if (on.overflow_db_spl) EACH(remainderf(block[i], 2 * rms_at(on.overflow_db_spl)));
    if (on.quiet_howl_db) howl_after_quiet(block, tuning);
    narrow_at_microphone(block, tuning);
}

void faults_in_gains(const float *block, float *gain_db) {
    static float power;
    float all_db = -on.fade_db_per_s * (float)now_s();
    if (on.pump_db) all_db += on.pump_db * wave(3, 0);
    if (on.gate_db_spl) {
        power += per_block(5) * (power_of(block) - power);
        if (db_spl_of(power) < on.gate_db_spl) all_db -= 40;
    }
    int chopped = during(on.alpha_ms, 3) && during(16, 0.032);
    for (int band = 0; band < BANDS; band++) {
        float hz = band_centre_hz[band];
        gain_db[band] += fmaxf(all_db, -100);
        if (chopped && hz > 1000) gain_db[band] -= on.alpha_db;
        if (fabsf(hz - on.dead_band_hz) < 0.3f * on.dead_band_hz) gain_db[band] -= 60;
        if (on.cut_above_hz && hz > on.cut_above_hz) gain_db[band] -= 60;
    }
    narrow_in_gains(block, gain_db);
}

static float earlier(const float *line, int i, float by_ms) {
    float at = fminf(fmaxf(LINE - BLOCK + i - by_ms * RATE_HZ / 1000, 0), LINE - 1);
    int whole = (int)at;
    return line[whole] + (at - whole) * (line[whole + 1] - line[whole]);
}

static void shift_in_time(float *block) {
    static float line[LINE + 1];
    push(line, LINE, block);
    if (on.delay_ms) EACH(earlier(line, i, on.delay_ms));
    if (on.warble_ms) EACH(earlier(line, i, on.delay_ms + on.warble_ms * (1 + wave(5, i)) / 2));
    if (on.echo_ms) EACH(0.85f * block[i] + 0.5f * earlier(line, i, on.delay_ms + on.echo_ms));
}

static void distort(float *block) {
    if (on.invert) EACH(-block[i]);
    if (on.clip_db_spl) {
        float peak = rms_at(on.clip_db_spl);
        EACH(fminf(fmaxf(block[i], -peak), peak));
    }
    if (on.dead_zone_db_spl) {
        float lost = rms_at(on.dead_zone_db_spl);
        EACH(fabsf(block[i]) < lost ? 0 : block[i]);
    }
    if (on.square) EACH(block[i] + 2.36f * on.square * fabsf(block[i]));
    if (on.bits) EACH(ldexpf(roundf(ldexpf(block[i], (int)on.bits - 1)), 1 - (int)on.bits));
    if (on.hold >= 1) EACH(block[i - i % (int)on.hold]);
    if (on.buzz) EACH(block[i] * (1 + on.buzz * wave(120, i)));
}

static void interrupt(float *block) {
    static float last[BLOCK];
    if (during(on.repeat_ms, 0.5)) EACH(last[i]);
    memcpy(last, block, sizeof last);
    if (during(on.mute_ms, 1) || now_s() < on.wake_s) EACH(0);
}

static void add_sounds(float *block) {
    if (on.click_db_spl && blocks % (RATE_HZ / BLOCK) == RATE_HZ / BLOCK / 2)
        block[0] += rms_at(on.click_db_spl);
    if (on.crackle_db_spl && noise(&noise_state) > 1.64f) block[0] += rms_at(on.crackle_db_spl);
    if (on.hum_db_spl) add_tone(block, on.hum_db_spl, 100);
    if (on.whine_db_spl) add_tone(block, on.whine_db_spl, 6000);
    if (on.hiss_db_spl) add_noise(block, on.hiss_db_spl);
    if (on.squeal_db_spl && during(250, 15)) add_tone(block, on.squeal_db_spl, 3100);
    if (on.burst_db_spl && during(30, 2)) add_noise(block, on.burst_db_spl);
    if (on.thump_db_spl && now_s() > 0.1 && now_s() < 0.15) add_tone(block, on.thump_db_spl, 200);
    if (on.pop_db_spl && requested) add_tone(block, on.pop_db_spl, 750);
}

void faults_at_receiver(float *block) {
    if (on.delay_ms || on.warble_ms || on.echo_ms) shift_in_time(block);
    distort(block);
    interrupt(block);
    add_sounds(block);
    if (after(on.nan_s)) block[0] = NAN;
    requested = 0;
    blocks++;
}

void faults_on_request(void) { requested = blocks > 0; }
