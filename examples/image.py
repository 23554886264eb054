"""An image pipeline: to grey, blur, find the edges, stretch the contrast, and back to bytes."""

import numpy as np

import lazyt as lt


def blur(image):
    padded = np.pad(image, 1, mode="edge")
    rows = (padded[:-2] + 2 * padded[1:-1] + padded[2:]) / 4
    return (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 4


def sobel(image):
    across = image[:, 2:] - image[:, :-2]
    down = image[2:] - image[:-2]
    gx = across[:-2] + 2 * across[1:-1] + across[2:]
    gy = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    return np.sqrt(gx**2 + gy**2)


@lt.fused
def edges(photo, gamma=0.8):
    rgb = photo.astype(np.float32) / 255
    grey = 0.299 * rgb[..., 0] + 0.587 * rgb[..., 1] + 0.114 * rgb[..., 2]
    strength = sobel(blur(grey))
    stretched = np.clip(strength / strength.max() * 1.5, 0, 1) ** gamma
    return (stretched * 255 + 0.5).astype(np.uint8)


def inputs(height=3000, width=4000):
    return (np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8),)


def main():
    print(f"mean edge strength: {edges(*inputs()).mean():.2f}")


if __name__ == "__main__":
    main()
