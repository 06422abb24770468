import trees from "../trees.json";

const items = trees.map((tree) => ({ text: tree.name, link: `/trees/${tree.slug}` }));

export default {
  title: "Arboretum",
  themeConfig: {
    search: { provider: "local" },
    nav: [{ text: "Favourites", items: [{ text: "The oldest tree", link: "/trees/yew" }] }],
    sidebar: [{ text: "Trees", items }],
  },
};
