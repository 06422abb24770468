import { lazy, Suspense, useState } from "react";
import { createRoot } from "react-dom/client";
import { createBrowserRouter, Link, Outlet, RouterProvider, useLoaderData } from "react-router";

// Neither is loaded until a reader presses its button.
const panels = { Menu: lazy(() => import("./Menu.jsx")), Search: lazy(() => import("./Search.jsx")) };

function Layout() {
  const [open, setOpen] = useState(null);
  const Panel = panels[open];
  return (
    <>
      <Link to="/">Arboretum</Link>
      {Object.keys(panels).map((name) => (
        <button key={name} onClick={() => setOpen(name)}>{name}</button>
      ))}
      <Suspense>{Panel && <Panel />}</Suspense>
      <Outlet />
    </>
  );
}

function Home() {
  return useLoaderData().map((tree) => (
    <section key={tree.slug} style={{ height: 500 }}>
      <h2><Link to={`/trees/${tree.slug}`}>{tree.name}</Link></h2>
      <img loading="lazy" src={`/images/${tree.slug}.png`} alt="" />
    </section>
  ));
}

const children = [
  { index: true, Component: Home, loader: () => fetch(`/api/trees.json?_=${Date.now()}`) },
  { path: "trees/:slug", lazy: () => import("./Tree.jsx") },
];
const router = createBrowserRouter([{ path: "/", Component: Layout, children }]);
createRoot(document.getElementById("root")).render(<RouterProvider router={router} />);
