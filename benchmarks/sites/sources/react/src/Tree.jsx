import { useLoaderData } from "react-router";

export const loader = ({ params }) =>
  fetch("/api/tree", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ slug: params.slug }),
  });

export function Component() {
  const tree = useLoaderData();
  return (
    <article>
      <h1>{tree.name}</h1>
      <p>{tree.summary}</p>
      <img src={`/images/${tree.slug}-bark.png`} alt="" />
    </article>
  );
}
