"""How Chromium is started: with no way to the network, and nothing of the worker's environment."""

import os
from pathlib import Path

HEAP_MIB = 512

# What we intercept never reaches these. Anything else is for a proxy whose name, like every name, does not resolve.
_NO_NETWORK = (
    "--proxy-server=http://nowhere.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_FEATURES_OFF = (
    # This list replaces Playwright's, so it repeats what we need of that.
    "AvoidCorsURLLoaderRestartOnRedirect",
    "DestroyProfileOnBrowserClose",
    "HttpsUpgrades",
    "HttpsFirstBalancedModeAutoEnable",
    "PaintHolding",
    # Traffic of the browser's own, some of it multicast.
    "MediaRouter",
    "DialMediaRouteProvider",
    "WebRtcHideLocalIpsWithMdns",
    "OptimizationHints",
    "NetworkTimeServiceQuerying",
    "AutofillServerCommunication",
    "AimEnabled",
    "PreconnectToSearch",
    "Prerender2",
    # Processes that each new context would start in vain.
    "SpareRendererForSitePerProcess",
    "PreloadTopChromeWebUI",
    "InitialWebUI",
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    "WebUIOmniboxFullPopup",
    "Translate",
    "LensOverlay",
)
FLAGS = (
    *_NO_NETWORK,
    "--disable-features=" + ",".join(_FEATURES_OFF),
    "--blink-settings=imagesEnabled=false",  # a refused image would run the page's handler, which may replace its URL
    f"--js-flags=--max-old-space-size={HEAP_MIB}",
    "--deny-permission-prompts",
    "--disable-gpu",
)
UNWANTED_DEFAULTS = ("--disable-popup-blocking", "--disable-ipc-flooding-protection", "--enable-unsafe-swiftshader")

_INHERITED = ("PATH", "LANG", "TZ", "LD_LIBRARY_PATH", "FONTCONFIG_PATH", "FONTCONFIG_FILE")


def environment(folder: Path) -> dict[str, str | float | bool]:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return {**inherited, "HOME": str(folder), "TMPDIR": str(folder)}
