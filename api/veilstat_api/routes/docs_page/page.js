// Swagger UI holds and shows only a stand-in. The token takes its place as a request leaves, so it
// is never in the page, and never sent after signing out.

const TOKEN = "veilstat.token";
const STAND_IN = "YOUR_KEY";
const isSignedIn = localStorage.getItem(TOKEN) !== null;

function withToken(request) {
  if (request.headers.Authorization !== `Bearer ${STAND_IN}`) return request;
  const authorization = `Bearer ${localStorage.getItem(TOKEN) ?? ""}`;
  return { ...request, headers: { ...request.headers, Authorization: authorization } };
}

const ui = window.SwaggerUIBundle({
  url: "/openapi.json",
  dom_id: "#docs",
  deepLinking: true,
  validatorUrl: null,
  defaultModelsExpandDepth: 0,
  showMutatedRequest: false,
  requestInterceptor: withToken,
  onComplete: () => isSignedIn && ui.preauthorizeApiKey("key", STAND_IN),
});
document.getElementById(isSignedIn ? "signed-in" : "signed-out").hidden = false;

// The back/forward cache would bring the page back with its answers, and with a key typed into it.
addEventListener("pagehide", () => {
  ui.authActions.logout(["key"]);
  document.body.replaceChildren();
});
addEventListener("pageshow", (event) => event.persisted && location.reload());

// Another tab signed in or out.
addEventListener("storage", (event) => [TOKEN, null].includes(event.key) && location.reload());
