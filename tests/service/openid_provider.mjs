// Runs oidc-provider on loopback, from the folder that its argument names. It prints its issuer, and then
// reads the client's callback URL. A login is the JSON of the person's claims.
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";

const { default: Provider } = await import(`${process.argv[2]}/lib/index.js`);
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
console.log(issuer);

const [callback] = await once(createInterface({ input: process.stdin }), "line");
const provider = new Provider(issuer, {
  clients: [{ client_id: "id", client_secret: "secret", redirect_uris: [callback] }],
  claims: { email: ["email", "email_verified", "xms_edov", "preferred_username"] },
  conformIdTokenClaims: false,
  findAccount: (_, login) => ({
    accountId: login,
    claims(use) {
      // As at Entra ID, only the ID token has xms_edov.
      const { xms_edov, ...claims } = JSON.parse(login);
      return { sub: login, ...claims, ...(use === "id_token" && { xms_edov }) };
    },
  }),
});
server.on("request", provider.callback());
console.log("ready");
