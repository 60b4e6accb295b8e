/* The least that a launch can cost the host: copying ready packets into a ROCr ring. */
#pragma once

/* Makes a queue of its own, and room for `packets` at a time. Returns 0 on success. */
int ring_limit_prepare(int packets);

/* Copies so many packets, each with its header last, and rings the doorbell once. */
void ring_limit_publish(int packets);

/* Waits until they have been consumed. */
void ring_limit_drain(void);
