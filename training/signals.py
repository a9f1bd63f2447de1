"""Simulated sensor signals of many kinds, on which the seasonal network is trained.

A signal is a sum of a few components, each standardised, seen through a lag, a nonlinearity, noise and rounding.
"""

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

HOUR, DAY = 3600.0, 86400.0
MONDAY = 4 * DAY


class Simulator:
    """Draws one signal. Times inside it are in days, and a local week starts at 0."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        steps = [60, 300, 600, 900, 1800, 3600, 3 * 3600, 6 * 3600, 86400]
        self.interval = random.choice(steps, p=[0.07, 0.15, 0.14, 0.27, 0.12, 0.2, 0.02, 0.015, 0.015])
        self.stride = max(int(self.interval // 1800), 1)
        self.step = self.interval / self.stride / DAY
        days = self.between(4, 20) if self.interval < 300 else self.between(5, 70) * max(self.stride, 1) ** 0.4
        self.t = random.uniform(0, 7) + self.step * np.arange(int(days / self.step))

    def draw(self):
        """Times in seconds, and values."""
        kinds = [self.weather, self.schedule, self.rhythm, self.events, self.wander, self.cycle, self.runs]
        first = self.random.choice(len(kinds), p=[0.36, 0.2, 0.1, 0.14, 0.1, 0.06, 0.04])
        signal = standard(kinds[first]())
        for kind, chance in zip(kinds, [0.25, 0.15, 0.1, 0.35, 0.55, 0.08, 0.06], strict=True):
            if self.chance(chance):
                signal += self.sign(0.7) * self.between(0.03, 1.2) * standard(kind())
        if self.chance(0.3):  # the sensor's own lag, or a logger's smoothing
            signal = self.lag(self.lag(signal, self.between(0.003, 0.05)), self.between(0.003, 0.03))
        return self.measure(self.distort(standard(signal)))

    def chance(self, probability):
        return self.random.random() < probability

    def sign(self, positive=0.5):
        return 1 if self.chance(positive) else -1

    def between(self, low, high):
        """Uniform in the logarithm."""
        return low * (high / low) ** self.random.random()

    def lag(self, signal, days):
        keep = np.exp(-self.step / days)
        start = signal[: max(int(2 * days / self.step), 1)].mean()
        return lfilter([1 - keep], [1, -keep], signal - start) + start

    def noise(self, days, smooth=0.0):
        """An Ornstein-Uhlenbeck process of unit variance, lagged by a share of its own time constant."""
        keep, white = np.exp(-self.step / days), self.random.standard_normal(len(self.t))
        process = lfilter([np.sqrt(1 - keep**2)], [1, -keep], white, zi=[keep * self.random.standard_normal()])[0]
        return self.lag(process, smooth * days) * np.sqrt(1 + smooth) if smooth else process

    def volatility(self):
        return np.exp(self.random.uniform(0, 0.9) * self.noise(self.between(0.1, 5)))

    def daily(self, values):
        """Spread one value for each day over its steps."""
        return values[self.t.astype(int)]

    @property
    def days(self):
        return int(self.t[-1]) + 2

    def shape(self, harmonics, phase=0.0):
        """A random function of the time of day."""
        k = np.arange(1, harmonics + 1)
        spectrum = self.random.standard_normal((2, harmonics)) / k ** self.random.uniform(0.7, 2.2)
        table = standard(np.fft.irfft(np.r_[0, spectrum[0] + 1j * spectrum[1]], 288))
        return table[((self.t + phase) * 288).astype(int) % 288]

    def sunshine(self):
        random = self.random
        season = random.uniform(-0.45, 0.55) + random.normal(0, 0.003) * self.t
        height = np.maximum(season - np.cos(2 * np.pi * (self.t + random.normal(0, 0.04))), 0)
        clear = height ** random.uniform(0.8, 1.8)
        if self.chance(0.3):  # shade at some hours
            clear *= expit(1 + 2 * self.shape(10))
        cover = self.noise(self.between(0.25, 2), 0.1) + self.between(0.1, 0.9) * self.noise(self.between(0.01, 0.1))
        clouds = expit(random.uniform(0.7, 3.5) * (cover + random.normal(-0.3, 0.7)))
        return clear * (1 - random.uniform(0.4, 0.97) * clouds), clouds

    def weather(self):
        """Sunshine, or a temperature that it drives: of the air, or of a wall, a room, a river or the soil."""
        random, (sun, clouds) = self.random, self.sunshine()
        if self.chance(0.17):
            if self.chance(0.6):  # passing clouds, more of them at some hours
                passing = self.noise(self.between(0.003, 0.04)) + self.noise(0.5) + random.random() * self.shape(2)
                sun *= 1 - random.uniform(0.4, 0.85) * expit(3 * (passing - random.uniform(0, 2)))
            if self.chance(0.4):
                sun = np.tanh(self.between(0.5, 3) * sun / sun.max())
            return self.lag(sun, self.between(0.001, 0.06)) * np.exp(random.uniform(0, 0.3) * self.noise(3))
        sun = standard(sun - random.uniform(0, 0.3) * (1 - clouds) * sun.std())  # clear nights are cold
        fronts = self.noise(self.between(1, 6), self.between(0.02, 0.4)) + random.uniform(0, 1.5) * self.noise(40, 0.1)
        eddies = self.noise(self.between(0.02, 0.3)) * np.exp(random.uniform(0, 0.6) * sun.clip(max=2))
        air = standard(self.lag(sun, self.between(0.04, 0.3))) + self.between(0.2, 2.5) * fronts
        air += self.between(0.03, 0.4) * eddies
        if self.chance(0.3):
            return air + self.between(0.05, 3) * sun
        inside = self.lag(air + self.between(0.05, 2) * sun, self.between(0.03, 0.8))
        inside += self.between(0.1, 3) * self.lag(air, self.between(1, 8))
        return self.lag(inside, self.between(0.005, 0.15))

    def activity(self):
        """How busy each day is: weekends, holidays, and days that differ."""
        random, days = self.random, self.days
        week = np.ones(7)
        if self.chance(0.7):
            week[5:] = random.choice([0, random.uniform(0, 0.5), random.uniform(0.5, 1.4)])
            if self.chance(0.25):
                week[5] += random.random() * (1 - week[5])
            if self.chance(0.3):
                week *= np.exp(random.normal(0, 0.25, 7))
        busy = np.where(random.random(days) < self.between(0.005, 0.12), week[6], np.resize(week, days))
        return busy * np.exp(self.between(0.01, 0.5) * random.standard_normal(days))

    def schedule(self):
        """Something switched on and off by timers or by people, and the response of a room to it."""
        random, busy, on = self.random, self.activity(), np.zeros(len(self.t))
        jitter, late = self.between(0.001, 0.06) * self.chance(0.8), random.uniform(0, 0.1) * self.chance(0.3)
        weekend = np.arange(self.days) % 7 >= 5
        for block in range(random.integers(1, 5)):
            start = random.uniform(0.22, 0.42) if block == 0 else random.uniform(0, 0.9)
            end = start + (random.uniform(0.25, 0.55) if block == 0 else self.between(0.02, 0.3))
            edges = [self.daily(edge + late * weekend + random.normal(0, jitter, self.days)) for edge in (start, end)]
            held = (random.random(self.days) > self.between(0.01, 0.5) * (block > 0)) * busy
            size = 1 if block == 0 else self.sign(0.75) * self.between(0.1, 1)
            on += size * self.daily(held) * ((self.t % 1 >= edges[0]) & (self.t % 1 < edges[1]))
        on *= np.exp(self.between(0.02, 0.6) * self.noise(self.between(0.02, 0.3)))
        on *= np.exp(self.between(0.01, 0.4) * self.noise(self.between(1, 10)))
        quick = self.lag(on, self.between(0.003, 0.1))
        if self.chance(0.4):  # quick to respond, and slow to relax
            quick = np.maximum(quick, self.lag(quick, self.between(0.05, 0.4)))
        if self.chance(0.25):  # a thermostat holds it while on, and it floats with the weather while off
            quick += self.between(0.05, 0.5) * standard(self.weather()) * np.exp(-3 * np.abs(quick))
        return quick + self.chance(0.5) * self.between(0.1, 2) * self.lag(on, self.between(0.2, 2))

    def rhythm(self):
        """A smooth daily shape that drifts, such as traffic or demand."""
        random, harmonics = self.random, self.random.integers(1, 14)
        phase = self.between(0.001, 0.04) * self.noise(self.between(0.3, 5), 0.2)
        shape = self.shape(harmonics, phase)
        shape += self.between(0.02, 0.6) * self.noise(self.between(2, 30), 0.1) * self.shape(harmonics)
        if self.chance(0.55):
            weekend = self.lag(1.0 * ((self.t + random.uniform(0, 0.2)) % 7 >= 5), 0.05)
            shape += weekend * self.between(0.2, 1) * (self.shape(harmonics) - random.uniform(0, 1) * (shape + 1.5))
        if self.chance(0.5):
            shape = (shape - shape.min()) * self.lag(self.daily(self.activity()), 0.05)
        else:
            shape = (shape + random.uniform(0, 2)) * np.exp(self.between(0.03, 0.5) * self.noise(self.between(0.2, 5)))
        return shape + self.between(0.02, 0.5) * shape.std() * self.noise(self.between(0.02, 0.5))

    def events(self):
        """Doors, showers, loads or rain: jumps at random times, more often at some hours, that then die away."""
        random = self.random
        rate = np.exp(self.chance(0.65) * random.uniform(0.5, 2.5) * self.shape(random.integers(1, 8)))
        rate *= self.volatility() * (self.daily(self.activity()) + 0.01 if self.chance(0.4) else 1)
        per_day = self.between(0.07, 12)
        starts = random.random(len(self.t)) < per_day * self.step * rate / rate.mean()
        jumps = starts * np.exp(random.uniform(0.2, 1.2) * random.standard_normal(len(self.t)))
        if self.chance(0.5):  # each lasts a while
            jumps = lfilter(np.ones(1 + int(self.between(0.01, 0.25) / per_day**0.5 / self.step)), 1, jumps)
        if self.chance(0.15):
            jumps *= np.sign(self.noise(0.2))
        decay = min(self.between(0.01, 1.5) / per_day, 8)
        response = self.lag(jumps, decay) + self.chance(0.6) * self.between(0.2, 5) * self.lag(jumps, 8 * decay)
        return self.lag(response, self.between(0.002, 0.15)) if self.chance(0.5) else response

    def wander(self):
        random, signal = self.random, np.zeros(len(self.t))
        for _ in range(random.integers(1, 4)):
            days = self.between(0.05, 100)
            kicks = random.standard_normal(len(self.t)) * self.volatility()
            if self.chance(0.35):  # in rare steps
                kicks *= random.random(len(self.t)) < self.between(0.05, 3) * self.step
            part = self.lag(kicks, days)
            part = self.lag(part, days * self.between(0.01, 1)) if self.chance(0.5) else part
            signal += self.between(0.2, 1) * days**0.3 * standard(part)
        return signal + self.chance(0.25) * random.normal(0, 1.5) * signal.std() * standard(self.t)

    def cycle(self):
        """A period other than the day's: a compressor, a defrost or the tide."""
        period = self.between(0.008, 3) if self.chance(0.8) else 1 / self.random.choice([2, 3, 4, 1.932])
        pace = np.exp(self.between(0.003, 0.4) * self.noise(self.between(1, 10) * period))
        phase = np.cumsum(pace) * self.step / period + self.random.random()
        if self.chance(0.3):
            return np.sin(2 * np.pi * phase) * (1 + 0.3 * self.noise(5, 0.3))
        return self.lag(1.0 * (phase % 1 < self.between(0.03, 0.6)), period * self.between(0.02, 0.5))

    def runs(self):
        """Drains with refills, or approaches to one level after another."""
        changes = self.random.random(len(self.t)) < self.step / self.between(1, 25)
        run = np.cumsum(changes)
        draws = self.random.standard_normal(run[-1] + 1)[run]
        if self.chance(0.5):
            return self.lag(draws, self.between(0.01, 4))
        used = np.cumsum(np.exp(self.between(0.03, 1) * (draws + self.shape(3))))
        return np.maximum.accumulate(used * changes) - used

    def distort(self, signal):
        random = self.random
        if self.chance(0.15):
            signal = np.exp(random.uniform(0.1, 0.8) * signal.clip(-5, 4))
        elif self.chance(0.1):
            signal = np.tanh(self.between(0.3, 1.2) * (signal + random.normal(0, 0.7)))
        for _ in range(random.poisson(len(signal) * self.step / 200)):  # its behaviour changes for good
            after = self.t > random.choice(self.t)
            signal = np.where(after, signal * self.between(0.4, 2.5) + random.normal(0, 1), signal)
        if self.chance(0.25):  # the season changes its swing
            signal = signal * np.exp(random.uniform(0.1, 0.5) * self.noise(20, 0.2))
        if self.chance(0.06):  # a failure: it runs away
            since = np.maximum(self.t - random.choice(self.t), 0)
            signal = signal + self.sign() * self.between(2, 40) * -np.expm1(-since / self.between(0.05, 4))
        return standard(signal)

    def measure(self, signal):
        random = self.random
        sd = self.between(0.0005, 0.1) if self.chance(0.8) else self.between(0.1, 1.5)
        noise = sd * random.standard_t(random.choice([3, 6, 30]), len(signal))
        if self.chance(0.3):
            noise *= self.volatility()
        if self.chance(0.1):  # on one side only
            noise = self.sign() * noise**2 / sd / 3
        if self.chance(0.3):  # in proportion to the signal
            noise *= 0.05 + np.abs(signal - np.quantile(signal, 0.03))
        values = signal + noise
        if self.chance(0.08):
            values = np.maximum(values, np.quantile(values, random.uniform(0.05, 0.55)))
        if self.chance(0.3):
            digit = self.between(0.005, 0.4)
            values = np.round(values / digit) * digit
        if self.chance(0.3):  # a logger that gives means
            values = lfilter(np.ones(self.stride) / self.stride, 1, values - values[0])
        kept = np.arange(len(values)) % self.stride == 0
        if self.chance(0.1):
            kept &= random.random(len(values)) > self.between(0.01, 0.4)
        for _ in range(random.integers(1, 6) if self.chance(0.2) else 0):
            start = random.choice(self.t)
            kept &= (self.t < start) | (self.t > start + self.between(0.05, 3))
        zone = random.choice([0, random.uniform(-0.35, 0.4), random.uniform(0, 7)], p=[0.65, 0.27, 0.08])
        return np.round(MONDAY + (self.t[kept] + zone) * DAY), self.sign(0.75) * values[kept]


def standard(signal):
    return (signal - signal.mean()) / (signal.std() + 1e-12)
