"""Black-Scholes prices of European calls and puts."""

import numpy as np

import lazyt as lt


def normal_cdf(x):
    """The usual polynomial approximation, good to seven decimal places."""
    k = 1 / (1 + 0.2316419 * np.abs(x))
    series = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))
    tail = np.exp(-0.5 * x * x) / np.sqrt(2 * np.pi) * series
    return np.where(x > 0, 1 - tail, tail)


@lt.fused
def black_scholes(spot, strike, years, rate=0.02, volatility=0.3):
    spread = volatility * np.sqrt(years)
    d1 = (np.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread
    d2 = d1 - spread
    discounted = strike * np.exp(-rate * years)
    call = spot * normal_cdf(d1) - discounted * normal_cdf(d2)
    put = call - spot + discounted
    return call, put


def inputs(count=2_000_000):
    rng = np.random.default_rng(0)
    return rng.uniform(50, 150, count), rng.uniform(50, 150, count), rng.uniform(0.25, 5, count)


def main():
    call, put = black_scholes(*inputs())
    print(f"mean call: {call.mean():.4f}, mean put: {put.mean():.4f}")


if __name__ == "__main__":
    main()
